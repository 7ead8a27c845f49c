"""The process that runs a learner's code: as a worker, under the Replayer, or as a function.

Only hosts import this package. A host awards no points.
"""

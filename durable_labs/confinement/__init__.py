"""Grade other people's code, each answer in a container with its own network, files and limits.

docs/confinement.md shows how the processes fit together.
"""

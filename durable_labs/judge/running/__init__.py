"""The processes that a judge runs: servers, and hosts for the learner's code."""

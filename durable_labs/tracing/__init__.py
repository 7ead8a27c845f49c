"""Run someone's workflow code, and note the line behind all that it does."""

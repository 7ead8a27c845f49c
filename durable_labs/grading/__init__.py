"""Grade answers on every core, and remember the results."""

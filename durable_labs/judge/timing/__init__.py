"""Skip the server's time. docs/architecture.md works through an example."""

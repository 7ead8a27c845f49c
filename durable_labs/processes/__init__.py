"""Starting, talking to, watching and ending other processes."""

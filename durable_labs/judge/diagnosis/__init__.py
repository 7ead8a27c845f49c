"""Find why a scenario failed or would hang, and at which line."""

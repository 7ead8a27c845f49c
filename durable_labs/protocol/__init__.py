"""What a judge and a host say to each other. Both sides import this."""

"""What the rest of the kit passes around: findings, results, and their JSON."""

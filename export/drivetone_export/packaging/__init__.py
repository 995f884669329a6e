"""From checkpoints to a bundle that the daemon loads."""

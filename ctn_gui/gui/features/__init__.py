"""What the user can do. Each gets the model and the shell, and none imports another."""

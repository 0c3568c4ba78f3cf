"""What can be said about a fitted model."""

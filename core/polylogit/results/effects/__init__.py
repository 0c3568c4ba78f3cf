"""Partial dependence: worked out at training, and read from the model afterwards."""

"""A model's decisions over a grid, and the lines between them."""

"""Functions of one column, from which a model's terms are multiplied. Each kind has a file."""

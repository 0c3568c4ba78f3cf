"""What a model knows of each column, and how it reads one. Each kind of column has a file."""

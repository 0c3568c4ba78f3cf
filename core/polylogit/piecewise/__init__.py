"""The piecewise basis: a curve for each column, and products of pieces that are chosen from the data."""

"""Polynomial logistic regression on numpy."""

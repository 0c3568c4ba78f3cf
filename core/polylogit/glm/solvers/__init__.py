"""Ways to minimise a `loss.Objective`."""

"""Ways to minimise a `glm.objective.Objective`."""

"""The objective on scaled terms, and reaching and judging its optimum."""

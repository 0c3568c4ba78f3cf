"""Made-up labelled tables, in the shapes that people send."""

import numpy as np
import pandas as pd

TARGET = "outcome"


def numeric_table(n_rows, n_columns=10):
    """Measurements to four decimals, with a curved boundary."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns)).round(4)
    score = X[:, 0] * X[:, 1] + X[:, -1] ** 2 - 1 + X @ random.normal(0, 0.5, n_columns)
    return _labelled(pd.DataFrame(X).add_prefix("measure_"), score, random)


def mixed_table(n_rows):
    """Customers: an identifier, 16 categories of 2 to 5 levels, and 3 numbers, one of them with gaps."""
    random = np.random.default_rng(0)
    months, charge = random.integers(0, 73, n_rows), random.uniform(18, 120, n_rows).round(2)
    columns = {"customer": [f"C-{row:07d}" for row in range(n_rows)]}
    score = charge / 60 - np.sqrt(months) / 3
    for index in range(16):
        levels = np.array(["No", "Yes", "Not offered", "On trial", "Cancelled"][: 2 + index % 4])
        codes = random.integers(len(levels), size=n_rows)
        columns[f"service_{index}"] = levels[codes]
        score += random.normal(0, 0.3, len(levels))[codes]
    total = np.where(months > 0, months * charge, np.nan).round(2)
    return _labelled(pd.DataFrame(columns).assign(months=months, charge=charge, total=total), score, random)


def _labelled(rows, score, random):
    return rows.assign(**{TARGET: np.where(score + random.logistic(size=len(rows)) > 0, "yes", "no")})

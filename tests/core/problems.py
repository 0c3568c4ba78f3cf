"""Seeded data, and scikit-learn as the oracle."""

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler


def noisy(seed, n_rows=300, n_columns=3, n_classes=2):
    """Correlated, off-centre columns, and labels drawn from a curved model."""
    random = np.random.default_rng(seed)
    Z = random.normal(size=(n_rows, n_columns))
    scores = np.column_stack([Z, Z**2 - 1]) @ random.normal(size=(2 * n_columns, n_classes)) / n_columns**0.5
    y = (softmax(scores, axis=1).cumsum(axis=1) < random.random((n_rows, 1))).sum(axis=1)
    return (Z + 0.4 * Z[:, :1]) * random.uniform(0.5, 2, n_columns) + random.normal(size=n_columns), y


def circle(seed, n_rows=200):
    X = np.random.RandomState(seed).normal(0, 1, (n_rows, 2))
    return X, ((X**2).sum(axis=1) < 1.5).astype(int)


def oracle(degree, scaling="standard", fit_intercept=True, **options):
    def scaler():
        return StandardScaler(with_mean=fit_intercept)

    terms = PolynomialFeatures(degree, include_bias=False)
    steps = {
        "standard": [scaler(), terms, scaler()],
        "bounded": [scaler(), FunctionTransformer(lambda z: np.tanh(z / 2)), terms, scaler()],
        "terms": [terms, scaler()],
        "none": [terms],
    }[scaling]
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12, fit_intercept=fit_intercept, **options)
    return make_pipeline(*steps, model)


def codes(model):
    return [notice.code for notice in model.warnings]


def mixed(seed, n_classes=2):
    """Numbers far from the origin, one whose absence tells, categories with rare and missing levels."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, 500))
    colour = rng.choice(
        ["red", "Blue", "dark green", "", "teal", "rose"], 500, p=[0.4, 0.3, 0.2, 0.09, 0.005, 0.005]
    )
    is_absent = rng.random(500) < 0.2
    score = a * b + a + (colour == "red") * b + 2 * is_absent + rng.logistic(size=500)
    frame = pd.DataFrame(
        {
            "colour": colour,
            "a": 50 + a,
            "b": np.where(is_absent, np.nan, b),
            "member": rng.choice(["true", "false"], 500),
        }
    )
    return frame, np.digitize(score, np.quantile(score, np.arange(1, n_classes) / n_classes))


def stepped(seed, n_rows=800, n_classes=2):
    """Thresholds, a skewed column and products of them, which no low-degree polynomial can follow."""
    rng = np.random.default_rng(seed)
    age, income = rng.integers(18, 80, n_rows), rng.lognormal(10, 1, n_rows).round(2)
    plan = rng.choice(["monthly", "yearly", "trial", "family"], n_rows, p=[0.45, 0.3, 0.15, 0.1])
    member, is_absent = rng.choice(["true", "false"], n_rows), rng.random(n_rows) < 0.15
    score = 4 * (age < 40) * (plan == "monthly") + 2 * ((age > 60) & (age < 70)) + rng.logistic(size=n_rows)
    score += np.where(is_absent, 2 * (age > 50), 3 * (income < 15_000) * (plan != "yearly"))
    income = np.where(is_absent, np.nan, income)
    frame = pd.DataFrame({"age": age, "income": income, "plan": plan, "member": member})
    return frame, np.digitize(score, np.linspace(0, 4, n_classes + 1)[1:-1])

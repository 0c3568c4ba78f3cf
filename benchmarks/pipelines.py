"""The scikit-learn pipelines that polylogit is compared with."""

from math import comb

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

GRID_TERMS = 700


def expansion(degree: int) -> Pipeline:
    """What polylogit's standard scaling does."""
    return make_pipeline(StandardScaler(), PolynomialFeatures(degree, include_bias=False), StandardScaler())


def default_pipeline(rows: pd.DataFrame) -> Pipeline:
    return _pipeline(
        rows, make_pipeline(SimpleImputer(), StandardScaler()), LogisticRegression(max_iter=1000)
    )


def grid_search(rows: pd.DataFrame) -> GridSearchCV:
    n_numbers = len(rows.select_dtypes("number").columns)
    degrees = [
        degree for degree in (1, 2, 3, 4) if degree == 1 or comb(n_numbers + degree, degree) <= GRID_TERMS
    ]
    numbers = Pipeline([("impute", SimpleImputer()), ("expand", expansion(1))])
    grid = {
        "columns__numbers__expand__polynomialfeatures__degree": degrees,
        "model__C": [0.01, 0.1, 1, 10, 100],
    }
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    pipeline = _pipeline(rows, numbers, LogisticRegression(max_iter=1000))
    return GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=folds)


def gradient_boosting(rows: pd.DataFrame) -> Pipeline:
    return _pipeline(rows, "passthrough", HistGradientBoostingClassifier(random_state=0))


def _pipeline(rows: pd.DataFrame, numbers: Pipeline | str, model: object) -> Pipeline:
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numeric = list(rows.select_dtypes("number").columns)
    columns = ColumnTransformer([("numbers", numbers, numeric)], remainder=categories)
    return Pipeline([("columns", columns), ("model", model)])

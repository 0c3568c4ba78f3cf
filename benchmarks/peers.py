"""The models that people with real tables would otherwise train. Each runs on one thread.

Each takes training rows, their class numbers and test rows, and returns the test rows' probabilities.
"""

import numpy as np
import pandas as pd

EBM_BAGS = 3  # its default of 14 would take hours on these tables


def catboost(train: pd.DataFrame, labels: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(thread_count=1, verbose=False, allow_writing_files=False)
    return model.fit(train, labels, cat_features=_categories(train)).predict_proba(test)


def lightgbm(train: pd.DataFrame, labels: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    """The mean of five models, each stopped early on its own fold."""
    from lightgbm import LGBMClassifier, early_stopping
    from sklearn.model_selection import StratifiedGroupKFold

    kinds = {name: pd.CategoricalDtype(train[name].unique()) for name in _categories(train)}
    train, test = (_numbered(_as_kinds(rows, kinds)) for rows in (train, test))
    identities = pd.util.hash_pandas_object(train, index=False)
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    probabilities = []
    for kept, held in folds.split(train, labels, identities):
        model = LGBMClassifier(n_estimators=2000, learning_rate=0.05, n_jobs=1, verbose=-1)
        stop = early_stopping(50, verbose=False)
        model.fit(
            train.iloc[kept], labels[kept], eval_set=[(train.iloc[held], labels[held])], callbacks=[stop]
        )
        probabilities.append(model.predict_proba(test))
    return np.mean(probabilities, axis=0)


def ebm(train: pd.DataFrame, labels: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    from interpret.glassbox import ExplainableBoostingClassifier

    kinds = ["nominal" if name in _categories(train) else "continuous" for name in train]
    model = ExplainableBoostingClassifier(feature_types=kinds, outer_bags=EBM_BAGS, n_jobs=1)
    return model.fit(train, labels).predict_proba(test)


def tidied(rows: pd.DataFrame) -> pd.DataFrame:
    """What a careful user gives a peer: a date as days, month and weekday, and no gaps in categories."""
    columns = {}
    for name, cells in rows.items():
        if pd.api.types.is_numeric_dtype(cells):
            columns[name] = cells.astype(float)
        elif cells.dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            dates = pd.to_datetime(cells, format="ISO8601", errors="coerce")
            columns[name] = (dates - pd.Timestamp(0)).dt.days
            columns[f"{name}_month"], columns[f"{name}_weekday"] = dates.dt.month, dates.dt.weekday
        else:
            columns[name] = cells.fillna("(missing)").astype(str).astype(object)
    return pd.DataFrame(columns)


def _categories(rows: pd.DataFrame) -> list[str]:
    return list(rows.select_dtypes(exclude="number"))


def _as_kinds(rows: pd.DataFrame, kinds: dict[str, pd.CategoricalDtype]) -> pd.DataFrame:
    seen = {name: rows[name].where(rows[name].isin(kind.categories)) for name, kind in kinds.items()}
    return rows.assign(**seen).astype(kinds)


def _numbered(rows: pd.DataFrame) -> pd.DataFrame:
    """LightGBM refuses some punctuation in column names."""
    return rows.set_axis([f"x{number}" for number in range(rows.shape[1])], axis="columns")

"""The estimator, by scikit-learn's own checks and inside its tools."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import permutation_importance
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import polylogit
from polylogit.sklearn import PolyLogitClassifier
from tests.core.problems import mixed

pytestmark = pytest.mark.filterwarnings("ignore::polylogit.DataWarning")


@parametrize_with_checks([PolyLogitClassifier(), PolyLogitClassifier(degree=2, C=1.0)])
def test_scikit_learns_own_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without which one check skips
    check(estimator)


def test_it_is_the_model_that_fit_gives_with_classes_in_scikit_learns_order():
    frame, y = mixed(0)
    labels, options = np.array(["no", "Yes"])[y], {"degree": 2, "C": 1, "threshold": 0.8}
    estimator, model = (
        PolyLogitClassifier(**options).fit(frame, labels),
        polylogit.fit(frame, labels, **options),
    )
    assert estimator.classes_.tolist() == ["Yes", "no"]
    assert (
        estimator.predict_proba(frame)[:, 0] == model.predict_proba(frame)[:, model.classes.index("Yes")]
    ).all()
    assert (estimator.predict(frame) == model.predict(frame)).all()
    assert estimator.feature_names_in_.tolist() == list(frame)


def test_a_parallel_search_over_a_pipeline_of_a_raw_frame():
    frame, y = mixed(0)
    pipeline = make_pipeline(FunctionTransformer(), PolyLogitClassifier(C=1))
    grid = {"polylogitclassifier__degree": np.array([1, 2])}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", n_jobs=2, cv=3, error_score="raise")
    assert search.fit(frame, y).best_params_ == {"polylogitclassifier__degree": 2}


def test_calibration_undoes_class_weights():
    frame, y = mixed(0)
    skewed = PolyLogitClassifier(degree=2, C=1, class_weight={1: 20})
    raw, calibrated = (
        log_loss(y, cross_val_predict(each, frame, y, cv=2, method="predict_proba"))
        for each in (skewed, CalibratedClassifierCV(skewed, cv=3))
    )
    assert calibrated < 0.8 * raw


def test_permutation_importance_finds_the_column_that_says_nothing():
    estimator = PolyLogitClassifier(degree=2, C=1, category_products=True).fit(*mixed(0))
    frame, y = mixed(1)
    found = permutation_importance(estimator, frame, y, scoring="neg_log_loss", random_state=0)
    assert frame.columns[found.importances_mean.argmin()] == "member"


def test_a_misspelt_option_is_refused_at_once():
    with pytest.raises(TypeError, match="degre"):
        PolyLogitClassifier(degre=2)

"""Published and independently computed results, asked of a real server."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize

from tests.calls import ask, circle, ok, train, upload

DESCENT = {"solver": "gradient_descent", "learning_rate": 5, "max_iter": 10_000, "tol": 0, "penalty": "none"}


def coefficients(client, model):
    return ok(client.get(f"/models/{model['model_id']}/coefficients"))


def terms(client, model):
    found = coefficients(client, model)
    assert found["units"] == "original"
    return {term["term"]: term for term in found["terms"]}


def estimate(term):
    return term["coefficient"], term["std_error"]


def accuracy(model):
    return model["metrics"]["train"]["accuracy"]


@pytest.fixture
def train_on(client, real_data):
    return lambda name, **fields: ok(upload(client, "/train", real_data / name, **fields), 201)


def test_a_line_cannot_cut_out_the_circle(client):
    assert sum(circle()["y"]) == 113
    model = train(client, **circle(), **DESCENT, degree=1, scaling="none")
    assert accuracy(model) == approx(0.605)
    assert coefficients(client, model)["theta"] == approx([0.262198, 0.140216, -0.051517], abs=1e-6)


def test_descent_at_degree_2_cuts_out_the_circle(client):
    model = train(client, **circle(), **DESCENT, degree=2, scaling="terms")
    assert accuracy(model) == 1
    expected = [-12.06446, 1.36092, 0.21097, -38.24668, -1.40334, -32.92510]
    assert coefficients(client, model)["theta"] == approx(expected, abs=1e-5)


def test_descent_at_degree_20_does_not_overflow(client):
    model = train(client, **circle(), **DESCENT, degree=20, scaling="terms")
    assert accuracy(model) == 1
    assert all(map(math.isfinite, coefficients(client, model)["theta"]))


def test_with_no_options_the_circle_is_found(client):
    model = train(client, **circle())
    assert model["options"]["degree"] == 2
    assert ask(client, "/score", model, **circle(5000, seed=1))["metrics"]["accuracy"] >= 0.98
    [contour] = ask(client, "/boundary", model)["contours"]
    assert contour["points"][0] == contour["points"][-1]
    assert np.hypot(*np.transpose(contour["points"])) == approx(1.2247, abs=0.1)


def test_loss_and_gradient_at_zero(client):
    rows = circle(seed=3)
    options = {**rows, **DESCENT, "degree": 1, "scaling": "none", "learning_rate": 1}
    start = train(client, **options | {"max_iter": 0})
    assert start["metrics"]["train"]["log_loss"] == approx(math.log(2), abs=1e-12)
    design = np.column_stack([np.ones(200), rows["X"]])
    gradient = design.T @ (0.5 - np.array(rows["y"])) / 200
    one_step = train(client, **options | {"max_iter": 1})
    assert coefficients(client, one_step)["theta"] == approx(-gradient, abs=1e-12)


def test_lbfgs_without_an_intercept_finds_scipys_optimum(client):
    random = np.random.default_rng(0)
    X = random.normal(1, 2, (300, 3))
    y = (X @ [1, -0.5, 0.2] + random.logistic(size=300) > 0).astype(int)
    best = minimize(
        lambda theta: np.mean(np.logaddexp(0, X @ theta) - y * (X @ theta)),
        np.zeros(3),
        jac="3-point",
        tol=1e-10,
    )
    options = {"solver": "lbfgs", "fit_intercept": False, "scaling": "none", "penalty": "none", "degree": 1}
    model = train(client, X=X.tolist(), y=y.tolist(), **options)
    assert [terms(client, model)[name]["coefficient"] for name in ("x0", "x1", "x2")] == approx(
        best.x, abs=1e-6
    )
    assert ask(client, "/predict_proba", model, X=[[0, 0, 0]])["probabilities"] == [[0.5, 0.5]]


def test_iris_petals(client, train_on):
    model = train_on("iris.csv", target="x4", features=["x2", "x3"], degree=1, C=1)
    assert accuracy(model) == approx(0.9533, abs=1e-4)
    [probabilities] = ask(client, "/predict_proba", model, X=[[4.9, 1.6]])["probabilities"]
    assert probabilities == approx([0.002637, 0.557527, 0.439836], abs=1e-6)


def test_ngs_exam_scores(client, train_on):
    model = train_on("ex2data1.txt", target="x2", degree=1, penalty="none")
    found = [term["coefficient"] for term in terms(client, model).values()]
    assert found == approx([-25.161334, 0.206232, 0.201472], abs=2e-6)
    assert model["metrics"]["train"]["log_loss"] == approx(0.203498, abs=1e-6)
    assert accuracy(model) == approx(0.89)
    assert ask(client, "/predict_proba", model, X=[[45, 85]])["probabilities"][0][1] == approx(
        0.776291, abs=1e-6
    )


def test_ngs_microchips(client, train_on):
    model = train_on("ex2data2.txt", target="x2", degree=6, C=1, scaling="none")
    assert accuracy(model) == approx(0.8305, abs=1e-4)
    assert terms(client, model)["intercept"]["coefficient"] == approx(1.27274, abs=1e-5)


def test_ucla_admissions(client, train_on):
    found = terms(
        client, train_on("ucla_binary.csv", target="admit", categorical="rank", degree=1, penalty="none")
    )
    assert estimate(found["intercept"]) == approx((-3.989979, 1.139951), abs=1e-6)
    assert estimate(found["gpa"]) == approx((0.804038, 0.331819), abs=1e-6)
    assert estimate(found["rank=4"]) == approx((-1.551464, 0.417832), abs=1e-6)
    assert "rank=1" not in found


def test_south_african_heart_disease(client, train_on):
    features = ["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]
    found = terms(client, train_on("SAheart.csv", target="chd", features=features, degree=1, penalty="none"))
    assert estimate(found["intercept"]) == approx((-4.129600, 0.964187), abs=1e-6)
    assert estimate(found["famhist=Present"]) == approx((0.939185, 0.224874), abs=1e-6)

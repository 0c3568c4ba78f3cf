"""Inputs on which logistic regression tools are known to go wrong, asked of a real server."""

import math

import numpy as np
import pytest
from pytest import approx

from tests.calls import ask, circle, column, ok, refused, train, upload, warnings

PLAIN = {"degree": 1, "penalty": "none"}


def terms(client, model):
    return ok(client.get(f"/models/{model['model_id']}/coefficients"))["terms"]


def probabilities(client, model, X):
    return np.array(ask(client, "/predict_proba", model, X=X)["probabilities"])


def test_a_two_by_two_table_has_its_exact_answer(client):
    model = train(client, X=column([0, 0, 0, 0, 1, 1, 1, 1]), y=[0, 0, 0, 1, 0, 1, 1, 1], **PLAIN)
    found = [term[name] for term in terms(client, model) for name in ("coefficient", "std_error")]
    assert found == approx([-1.098612, 1.154701, 2.197225, 1.632993], abs=1e-6)


def test_a_column_far_from_zero_loses_no_digits(client):
    y = [0, 0, 1, 0, 1, 1, 1, 1, 0, 1, 0, 0]
    model = train(client, X=column(range(100_000, 100_012)), y=y, degree=2, penalty="none")
    assert probabilities(client, model, [[100_000], [100_005.5]])[:, 1] == approx([0.0187, 0.8942], abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"degree": 3, "C": 1}])
def test_origin_and_unit_never_change_predictions(client, options):
    rows = circle()
    moved = (np.array(rows["X"]) * [1000, 0.001] + [5e6, -40]).tolist()
    before = probabilities(client, train(client, **rows, **options), rows["X"])
    after = probabilities(client, train(client, X=moved, y=rows["y"], **options), moved)
    assert after == approx(before, abs=1e-6)


def test_an_enormous_value_gives_finite_probabilities_and_a_warning(client):
    reply = ask(client, "/predict_proba", train(client, **circle(), degree=2, C=1), X=[[1e200, -1e200]])
    assert sum(reply["probabilities"][0]) == approx(1)
    assert "out_of_range" in warnings(reply)


def test_millions_of_terms_are_refused_with_the_degree_that_fits(client, real_data):
    detail = refused(
        upload(client, "/train", real_data / "sonar.csv", target="x60", degree=5), "too_many_terms"
    )
    assert "highest degree that fits is 2" in detail


def test_separable_rows_give_a_usable_model_and_say_so(client):
    rows = {"X": column(range(1, 7)), "y": [0, 0, 0, 1, 1, 1]}
    model = train(client, **rows, penalty="none")
    assert model["converged"] is False
    assert "separation" in warnings(model)
    assert {term["std_error"] for term in terms(client, model)} == {None}
    assert ask(client, "/predict", model, X=rows["X"])["predictions"] == rows["y"]


def test_partial_separation_names_the_column(client):
    rows = {"X": column([0, 0, 0, 0, 1, 1, 1]), "columns": ["dose"], "y": [0, 1, 0, 1, 1, 1, 1]}
    model = train(client, **rows, penalty="none")
    assert model["converged"] is False
    assert "dose" in warnings(model)["separation"]


def test_a_class_of_one_row_is_named(client):
    model = train(client, X=column(range(13)), y=["a", "b"] * 6 + ["c"])
    assert model["classes"] == ["a", "b", "c"]
    assert any("'c'" in message for message in warnings(model).values())
    for scores in filter(None, model["metrics"].values()):
        assert math.isfinite(scores["log_loss"])


@pytest.mark.parametrize(
    ("y", "code", "words"),
    [
        ([1] * 202, "one_class", "one class"),
        ([row / 4 for row in range(202)], "continuous_target", "measure"),
        (list(range(101)) * 2, "too_many_classes", "measure"),
    ],
)
def test_labels_that_are_not_classes_are_refused(client, y, code, words):
    assert words in refused(client.post("/train", json={"X": column(range(202)), "y": y}), code)


def test_digits_in_strings_stay_strings(client):
    y = ["2", "2", "9", "9", "10", "10"]
    X = [[0, 0], [0, 0.1], [5, 0], [5, 0.1], [0, 5], [0.1, 5]]
    model = train(client, X=X, y=y, degree=1, C=100)
    assert ask(client, "/predict", model, X=X)["predictions"] == y
    reply = ask(client, "/predict_proba", model, X=X)
    assert [reply["classes"][index] for index in np.argmax(reply["probabilities"], axis=1)] == y


def test_levels_match_loosely_and_an_unseen_one_is_average(client):
    model = train(
        client, X=column(["blue"] * 20 + ["red"] * 20), y=[0] * 16 + [1] * 21 + [0] * 3, degree=1, C=1
    )
    batch = ask(client, "/predict_proba", model, X=column([" Red", "green", "red", "blue"]))
    loose, unseen, red, blue = (math.log(yes / no) for no, yes in batch["probabilities"])
    assert loose == red
    assert unseen == approx((red + blue) / 2)
    assert "row 2" in warnings(batch)["unseen_level"]
    assert "green" in warnings(batch)["unseen_level"]
    assert probabilities(client, model, [["green"]])[0] == approx(batch["probabilities"][1], abs=1e-15)


def test_the_order_of_keys_does_not_matter(client):
    rows = circle()
    model = train(client, X=[{"a": a, "b": b} for a, b in rows["X"]], y=rows["y"], degree=3, C=1)
    same, swapped, other = probabilities(
        client, model, [{"a": 1, "b": 0}, {"b": 0, "a": 1}, {"b": 1, "a": 0}]
    )
    assert swapped == approx(same, abs=1e-15)
    assert other != approx(same)


@pytest.mark.parametrize(
    ("body", "code", "places"),
    [
        ('{"X": [[1], [1e999], [2]], "y": [0, 1, 0]}', "not_finite", ["row 2", "x0"]),
        ('{"X": [[1, 2], [3]], "y": [0, 1]}', "ragged_rows", ["X[1]"]),
        ('{"X": [[1], [2], [3]], "y": [0, 1]}', "length_mismatch", ["y", "2", "3"]),
        ('{"X": [[1], [2]], "y": [0, 1], "dgree": 2}', "unknown_option", ["dgree", "degree"]),
    ],
)
def test_a_refusal_names_the_place(client, body, code, places):
    detail = refused(client.post("/train", content=body), code).lower()
    assert all(place.lower() in detail for place in places), detail


@pytest.mark.parametrize("classes", [[3, 50, 900], ["left", "middle", "right"]])
def test_only_classes_that_meet_share_a_contour(client, classes):
    X = np.random.default_rng(0).uniform(0, 3, (300, 2))
    model = train(client, X=X.tolist(), y=[classes[int(x)] for x in X[:, 0]], degree=1, C=10)
    reply = ask(client, "/boundary", model)
    assert {label for row in reply["labels"] for label in row} == set(classes)
    assert sorted(contour["classes"] for contour in reply["contours"]) == [classes[:2], classes[1:]]


def test_a_column_may_be_missing_for_the_first_time(client, real_data):
    model = ok(upload(client, "/train", real_data / "titanic_train.csv", target="Survived"), 201)
    reply = ok(upload(client, "/predict", real_data / "titanic_test.csv", model_id=model["model_id"]))
    assert len(reply["predictions"]) == 418
    assert set(reply["predictions"]) == {0, 1}


def test_the_search_offers_gradient_descent_no_penalty_that_would_make_it_diverge(client, real_data):
    file, options = real_data / "titanic_train.csv", {"target": "Survived", "solver": "gradient_descent"}
    assert ok(upload(client, "/train", file, **options), 201)["metrics"]["validation"]["log_loss"] < 0.45


def test_unknown_labels_are_shown_beside_the_known(client, real_data):
    model = ok(upload(client, "/train", real_data / "adult_train_head.csv", target="x14", degree=1, C=1), 201)
    detail = refused(
        upload(client, "/score", real_data / "adult_test_head.csv", model_id=model["model_id"]),
        "unknown_label",
    )
    assert "<=50K." in detail
    assert "'<=50K'" in detail


def test_blank_cells_leave_a_column_numeric(client, real_data):
    path = real_data / "telco_churn.csv"
    model = ok(upload(client, "/train", path, target="Churn", degree=1, C=1), 201)
    assert {feature["name"]: feature for feature in model["features"]}["TotalCharges"]["type"] == "number"
    assert [dropped["name"] for dropped in model["dropped"]] == ["customerID"]
    assert model["n_rows"] == 7043
    columns = {entry["name"]: entry for entry in ok(upload(client, "/columns", path))["columns"]}
    assert columns["TotalCharges"]["missing"] == 11


def test_a_distant_row_gets_a_warning(client, real_data):
    model = ok(upload(client, "/train", real_data / "ex2data2.txt", target="x2", degree=3), 201)
    assert "far outside" in warnings(ask(client, "/predict", model, X=[[50, 50]]))["out_of_range"]
    assert not warnings(ask(client, "/predict", model, X=[[0.5, 0.5]]))

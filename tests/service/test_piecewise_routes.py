"""A piecewise model over HTTP: its explanations and boundary agree with its predictions."""

import numpy as np
import pytest
from scipy.special import logit

from tests.calls import ask, ok, refused, send
from tests.core.problems import stepped

ROWS = [
    {"age": 25, "income": 9000, "plan": "monthly", "member": True},
    {"age": 65, "income": None, "plan": "unseen", "member": False},
]


@pytest.fixture(scope="module")
def file():
    X, y = stepped(0)
    return X.assign(y=y).to_csv(index=False).encode()


@pytest.fixture(scope="module")
def model(client, file):
    return ok(send(client, "/train", file, target="y", basis="piecewise", degree=3), 201)


def probabilities(client, model, rows):
    return np.array(ask(client, "/predict_proba", model, X=rows)["probabilities"])[:, 1]


def test_explanations_add_up_to_the_score(client, model):
    reply = ask(client, "/explain", model, X=ROWS)
    scores = np.ravel(reply["base"]) + [sum(by_column.values()) for (by_column,) in reply["contributions"]]
    assert model["options"]["degree"] == 3
    np.testing.assert_allclose(scores, logit(probabilities(client, model, ROWS)))


def test_the_boundary_holds_the_predictions(client, model):
    reply = ask(client, "/boundary", model, features=["age", "income"], resolution=5)
    grid = [{"age": x, "income": y, **reply["fixed"]} for y in reply["y"] for x in reply["x"]]
    drawn = np.array(reply["probabilities"])[:, :, 1].ravel()
    assert np.ptp(drawn) > 0.3
    np.testing.assert_allclose(drawn, probabilities(client, model, grid), atol=1e-4)


def test_an_option_of_the_polynomial_is_refused(client, file):
    reply = send(client, "/train", file, target="y", basis="piecewise", C=1)
    assert "basis is piecewise" in refused(reply, "option_without_effect")


def test_a_listing_tells_it_from_a_polynomial_of_its_degree(client, model):
    listed = {entry["model_id"]: entry for entry in ok(client.get("/models"))["models"]}[model["model_id"]]
    assert (listed["basis"], listed["degree"]) == ("piecewise", 3)

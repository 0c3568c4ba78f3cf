"""Training a model, using it and keeping it."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit
from sklearn.metrics import confusion_matrix, log_loss

from polylogit_service.schemas.models import ModelReport
from tests.calls import CSV, as_csv, ask, circle, column, ok, refused, train, warnings

ROWS = circle()
FIXED = {"degree": 2, "C": 1}


@pytest.fixture(scope="module")
def model(client):
    return train(client, **ROWS, **FIXED)


def test_training_answers_with_what_its_location_holds(client):
    response = client.post("/train", json={**ROWS, "test_size": 0.25})
    reply = ok(response, 201)
    assert ok(client.get(response.headers["Location"])) == reply
    assert reply.keys() == ModelReport.model_fields.keys()
    assert reply["metrics"]["test"]["n_rows"] == 50
    assert {"method", "std_error"} <= reply["metrics"]["validation"].keys()


def test_the_same_request_gives_the_same_numbers(client):
    first, second = (train(client, **ROWS) | {"model_id": None, "created_at": None} for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    "options", [{}, {"class_weight": {"0": 3}}, {"degree": 1, "penalty": "none"}, {"test_size": 0.2}]
)
def test_the_resolved_options_refit_the_same_model(client, options):
    first = train(client, **ROWS, **options)
    again = train(client, **ROWS, **first["options"])
    before, after = (
        np.array(ask(client, "/predict_proba", m, X=ROWS["X"])["probabilities"]) for m in (first, again)
    )
    assert after == approx(before, abs=1e-6)


def test_predictions_follow_the_probabilities_and_the_threshold(client, model):
    positive = np.array(ask(client, "/predict_proba", model, X=ROWS["X"])["probabilities"])[:, 1]
    assert ask(client, "/predict", model, X=ROWS["X"])["predictions"] == (positive >= 0.5).tolist()
    assert (
        ask(client, "/predict", model, X=ROWS["X"], threshold=0.9)["predictions"]
        == (positive >= 0.9).tolist()
    )


def test_a_threshold_on_named_classes_needs_the_positive_one(client):
    model = train(client, X=ROWS["X"], y=[["cat", "dog"][label] for label in ROWS["y"]], **FIXED)
    body = {"model_id": model["model_id"], "X": [[0, 0]], "threshold": 0}
    assert "positive_class" in refused(client.post("/predict", json=body), "positive_class_needed")
    assert ok(client.post("/predict", json=body | {"positive_class": "cat"}))["predictions"] == ["cat"]


def test_a_large_batch_scores_as_a_small_one_does(client, model):
    small = ask(client, "/predict_proba", model, X=ROWS["X"])["probabilities"]
    large = ask(client, "/predict_proba", model, X=ROWS["X"] * 100)["probabilities"]
    np.testing.assert_allclose(large, small * 100, atol=1e-14)


def test_reweighted_probabilities_say_so(client):
    model = train(client, **ROWS, **FIXED, class_weight="balanced")
    assert "reweighted" in warnings(ask(client, "/predict_proba", model, X=[[0, 0]]))


def test_the_score_matches_scikit_learns(client, model):
    fresh, weights = circle(seed=1), list(range(1, 201))
    probabilities = np.array(ask(client, "/predict_proba", model, X=fresh["X"])["probabilities"])
    metrics = ask(client, "/score", model, **fresh, threshold=0.8, sample_weight=weights)["metrics"]
    assert metrics["log_loss"] == approx(log_loss(fresh["y"], probabilities, sample_weight=weights))
    expected = confusion_matrix(fresh["y"], probabilities[:, 1] >= 0.8, sample_weight=weights)
    assert np.array(metrics["confusion_matrix"]) == approx(expected)
    assert [entry["class"] for entry in metrics["per_class"]] == [0, 1]


def test_contributions_add_up_to_the_log_odds(client, model):
    X = [[0.3, -1], [2, 0.5]]
    reply = ask(client, "/explain", model, X=X)
    scores = [
        base[0] + sum(parts[0].values())
        for base, parts in zip(reply["base"], reply["contributions"], strict=True)
    ]
    assert reply["contributions"][0][0].keys() == {"x0", "x1"}
    assert expit(scores) == approx(np.array(ask(client, "/predict_proba", model, X=X)["probabilities"])[:, 1])


def test_the_boundary_grid_holds_the_predictions(client, model):
    options = {"model_id": model["model_id"], "axis": [-2, 2, 0, 1], "resolution": 7}
    reply = ok(client.get("/boundary", params=options))
    assert ok(client.post("/boundary", json=options)) == reply
    assert (reply["x"][0], reply["x"][-1], reply["y"][0], reply["y"][-1]) == (-2, 2, 0, 1)
    grid = [[x, y] for y in reply["y"] for x in reply["x"]]
    assert np.ravel(reply["labels"]).tolist() == ask(client, "/predict", model, X=grid)["predictions"]


@pytest.mark.parametrize(
    ("kind", "media_type", "start"), [("png", "image/png", b"\x89PNG"), ("svg", "image/svg+xml", b"<")]
)
def test_the_boundary_as_a_picture(client, model, kind, media_type, start):
    params = {"model_id": model["model_id"], "format": kind}
    bare = client.get("/boundary", params=params)
    dotted = client.post(
        "/boundary", params=params | {"target": "label"}, content=as_csv(ROWS, "x0,x1,label"), headers=CSV
    )
    for response in (bare, dotted):
        assert response.headers["Content-Type"] == media_type
        assert response.content.startswith(start)
    assert len(dotted.content) > len(bare.content)


def test_one_feature_gives_a_curve(client):
    model = train(client, X=column(range(10)), y=[0, 0, 0, 1, 0, 1, 0, 1, 1, 1], degree=1, C=1)
    reply = ask(client, "/boundary", model)
    assert reply["y"] is None
    assert reply["crossings"] == approx([4.5], abs=1e-3)


def test_a_preview_shows_everything_and_stores_nothing(make_client):
    client = make_client()
    rows = circle(12_000)
    fields = {"target": "label", "boundary": '{"resolution": 5, "features": ["b", "a"]}', **FIXED}
    reply = ok(client.post("/preview", files={"file": as_csv(rows)}, data=fields))
    assert (reply["boundary"]["features"], len(reply["boundary"]["x"])) == (["b", "a"], 5)
    assert len(reply["coefficients"]["terms"]) == 6
    points = set(zip(reply["points"]["y"], reply["points"]["x"], reply["points"]["labels"], strict=True))
    assert 1000 < len(points) < 6000
    assert points <= {(*row, label) for row, label in zip(rows["X"], rows["y"], strict=True)}
    assert (
        ok(client.post("/preview", json={"X": column("aabb" * 3), "y": [0, 0, 1, 1] * 3}))["boundary"] is None
    )
    refused(client.post("/train", json={**ROWS, "y": [1] * 200}), "one_class")
    assert ok(client.get("/models")) == {"models": [], "next_cursor": None}


def test_models_are_listed_newest_first_in_pages(make_client):
    client = make_client()
    ids = [train(client, **ROWS, **FIXED)["model_id"] for _ in range(3)]
    first = ok(client.get("/models", params={"limit": 2}))
    rest = ok(client.get("/models", params={"limit": 2, "cursor": first["next_cursor"]}))
    assert [entry["model_id"] for entry in first["models"] + rest["models"]] == ids[::-1]
    assert rest["next_cursor"] is None
    refused(client.get("/models", params={"limt": 2}), "unknown_option")


def test_a_damaged_file_fails_that_model_alone(make_client, tmp_path):
    client = make_client()
    broken, sound = (train(client, **ROWS, **FIXED) for _ in range(2))
    [path] = tmp_path.rglob(f"{broken['model_id']}.joblib")
    path.write_bytes(path.read_bytes()[:-40])
    client = make_client()
    refused(
        client.post("/predict", json={"model_id": broken["model_id"], "X": [[0, 0]]}), "damaged_model", 409
    )
    assert ask(client, "/predict", sound, X=[[0, 0]])["predictions"] == [1]
    assert ["error" in entry for entry in ok(client.get("/models"))["models"]] == [False, True]
    assert client.delete(f"/models/{broken['model_id']}").status_code == 204


def test_an_alias_is_moved_and_guards_its_model(client):
    old, new = (train(client, **ROWS, **FIXED)["model_id"] for _ in range(2))
    for model_id in (old, new):
        assert ok(client.put("/aliases/live", json={"model_id": model_id})) == {
            "name": "live",
            "model_id": model_id,
        }
        assert ask(client, "/predict", {"model_id": "live"}, X=[[0, 0]])["model_id"] == model_id
    assert {"name": "live", "model_id": new} in ok(client.get("/aliases"))["aliases"]
    refused(client.put(f"/aliases/{old}", json={"model_id": new}), "invalid_alias")
    refused(client.delete(f"/models/{new}"), "model_in_use", 409)
    assert client.delete("/aliases/live").status_code == 204
    assert client.delete(f"/models/{new}").status_code == 204
    for name in ("live", new):
        refused(client.post("/predict", json={"model_id": name, "X": [[0, 0]]}), "model_not_found", 404)


@pytest.mark.parametrize("name", ["../server.log", "/etc", "", "a\0b", "x" * 5000], ids=range(5))
def test_a_name_never_becomes_a_path(client, name):
    refused(client.post("/predict", json={"model_id": name, "X": [[0, 0]]}), "model_not_found", 404)


def test_the_export_is_a_download(client, model):
    import onnx

    response = client.get(f"/models/{model['model_id']}/export?format=onnx")
    onnx.checker.check_model(onnx.load_from_string(response.content))
    assert model["model_id"] in response.headers["Content-Disposition"]
    refused(client.get(f"/models/{model['model_id']}/export?format=joblib"), "invalid_option")

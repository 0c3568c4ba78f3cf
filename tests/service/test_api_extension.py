"""What `create_app` gives is extended as any FastAPI app is."""

import pytest
from fastapi import HTTPException
from fastapi.responses import JSONResponse

from polylogit_service.app import create_app
from polylogit_service.errors import NotFound
from polylogit_service.settings import Settings
from tests.calls import circle, ok, refused, train
from tests.servers import client_of

KEY = {"Authorization": "Bearer key"}


@pytest.fixture
def app(tmp_path):
    return create_app(Settings(store=str(tmp_path), api_key="key"))


def test_added_middleware_sees_every_reply(app):
    @app.middleware("http")
    async def stamp(request, call_next):
        response = await call_next(request)
        response.headers["X-Seen"] = str(response.status_code)
        return response

    with client_of(app) as client:
        assert client.get("/models").headers["X-Seen"] == "401"
        client.headers.update(KEY)
        body = {"model_id": train(client, **circle(), degree=2, C=1)["model_id"], "X": [[0, 0]]}
        for route, status in [("/predict", "200"), ("/explain", "200"), ("/score", "422"), ("/none", "404")]:
            assert client.post(route, json=body).headers["X-Seen"] == status, route


def test_an_added_exception_handler_answers_for_every_kind_of_route(app):
    app.add_exception_handler(NotFound, lambda request, error: JSONResponse({"lost": error.code}, 410))
    with client_of(app) as client:
        for response in (
            client.get("/models/absent", headers=KEY),
            client.post("/predict", json={"model_id": "absent", "X": [[0]]}, headers=KEY),
            client.post("/v2/models/absent/infer", headers=KEY),
        ):
            assert ok(response, 410) == {"lost": "model_not_found"}
            assert response.headers["X-Request-ID"]
        refused(client.get("/models"), "unauthorized", 401)


@pytest.mark.parametrize("kind", [Exception, 500])
def test_a_handler_of_all_faults_leaves_refusals_alone(app, kind):
    app.add_exception_handler(kind, lambda request, error: JSONResponse({"fault": str(error)}, 500))
    app.get("/faulty")(lambda: 1 / 0)
    with client_of(app) as client:
        assert ok(client.get("/faulty", headers=KEY), 500) == {"fault": "division by zero"}
        refused(client.post("/predict", content="{", headers=KEY), "invalid_json")


def test_an_added_route_needs_the_key_and_keeps_its_status(app):
    @app.get("/paid")
    def paid():
        raise HTTPException(402, "Pay first.")

    with client_of(app) as client:
        refused(client.get("/paid"), "unauthorized", 401)
        assert refused(client.get("/paid", headers=KEY), "refused", 402) == "Pay first."
        assert "/paid" in ok(client.get("/openapi.json"))["paths"]

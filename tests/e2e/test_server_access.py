"""Who gets in, against real servers."""

import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.calls import circle, ok, refused, train
from tests.servers import Server

API_KEY, PREDICT_KEY = "key-for-everything", "key-for-predictions"
OPEN = {"/health", "/ready", "/v2/health/live", "/v2/health/ready"}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def every_route(client):
    paths = ok(client.get("/openapi.json"))["paths"]
    return [(method, re.sub(r"\{\w+\}", "nothing", path)) for path in paths for method in paths[path]]


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyed"), api_key=API_KEY, predict_key=PREDICT_KEY) as server:
        yield server


@pytest.fixture(scope="module")
def stranger(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False) as client:
        yield client


@pytest.mark.parametrize(
    "headers",
    [
        {},
        bearer("wrong"),
        bearer(API_KEY[:-1]),
        {"Authorization": API_KEY},
        {"Authorization": b"Bearer \xff"},
    ],
)
def test_every_route_but_the_probes_needs_the_key(stranger, headers):
    for method, path in every_route(stranger):
        response = stranger.request(method, path, headers=headers)
        assert response.status_code == (200 if path in OPEN else 401), path
    assert stranger.get("/metrics", headers=headers).headers["WWW-Authenticate"] == "Bearer"
    assert stranger.get("/", headers=headers).status_code == 200


def test_the_predict_key_opens_predictions_alone(keyed, stranger):
    body = {"model_id": train(keyed.client, **circle(), degree=2, C=1)["model_id"], "X": [[0, 0]]}
    assert ok(stranger.post("/predict", json=body, headers=bearer(PREDICT_KEY)))["predictions"] == [1]
    for method, path in every_route(stranger):
        is_open = path in OPEN or path.startswith(("/predict", "/v2"))
        assert (stranger.request(method, path, headers=bearer(PREDICT_KEY)).status_code != 403) == is_open, (
            path
        )


def test_the_predict_key_alone_closes_the_rest(make_client):
    client = make_client(predict_key=PREDICT_KEY)
    refused(client.get("/models"), "unauthorized", 401)
    refused(client.get("/models", headers={"Authorization": "Bearer "}), "unauthorized", 401)
    refused(client.get("/models", headers=bearer(PREDICT_KEY)), "forbidden", 403)


def test_a_key_from_a_file_may_end_in_a_line_break(make_client):
    ok(make_client(api_key=f"{API_KEY}\n").get("/models", headers=bearer(API_KEY)))
    refused(
        make_client(api_key="\n").get("/models", headers={"Authorization": "Bearer "}), "unauthorized", 401
    )


def test_with_a_key_any_host_name_will_do(keyed):
    ok(keyed.client.get("/models", headers={"Host": "models.example"}))


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_with_no_key_other_sites_are_refused_on_every_route(client, headers):
    for method, path in [*every_route(client), ("get", "/"), ("get", "/docs")]:
        assert client.request(method, path, headers=headers).status_code == 403, path


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1:8000", "[::1]:8000"])
def test_with_no_key_the_servers_own_page_is_served(client, host):
    ok(client.get("/models", headers={"Host": host, "Origin": f"http://{host}"}))


def test_no_auth_takes_any_host_but_keeps_the_origin_check(make_client):
    client = make_client(no_auth=True)
    ok(client.get("/models", headers={"Host": "models.example", "Origin": "https://models.example"}))
    refused(
        client.get("/models", headers={"Host": "models.example", "Origin": "https://other.example"}),
        "forbidden_origin",
        403,
    )


def test_with_no_key_it_refuses_to_start_on_another_address(server, tmp_path):
    # The port is taken, so even a server that failed to refuse would listen nowhere.
    env = Server(tmp_path, port=server.settings["port"], host="0.0.0.0", api_key="").env
    command = [Path(sys.executable).with_name("polylogit"), "serve"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "POLYLOGIT_API_KEY" in result.stderr
    assert "--no-auth" in result.stderr

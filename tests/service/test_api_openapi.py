"""The OpenAPI document, and the routes that describe the service."""

import re

import pytest

from tests.calls import ok, refused


@pytest.fixture(scope="module")
def document(client):
    return ok(client.get("/openapi.json"))


def operations(document):
    return [
        (path, method, item)
        for path, methods in document["paths"].items()
        for method, item in methods.items()
    ]


def test_every_operation_is_described_with_its_reply_and_errors(document):
    for path, _, operation in operations(document):
        assert operation["description"], path
        replies = {status: reply for status, reply in operation["responses"].items() if status[0] == "2"}
        assert all(status == "204" or reply["content"] for status, reply in replies.items()), path
        assert "4XX" in operation["responses"]


def test_every_reference_resolves(client, document):
    names = set(re.findall(r'"#/components/schemas/([^"]+)"', client.get("/openapi.json").text))
    assert "TrainRequest" in names
    assert names <= document["components"]["schemas"].keys()


def test_every_example_runs(client, document):
    def example(path, method="post"):
        return document["paths"][path][method]["requestBody"]["content"]["application/json"]["example"]

    model = ok(client.post("/train", json=example("/train")), 201)
    ok(client.put(f"/aliases/{example('/predict')['model_id']}", json={"model_id": model["model_id"]}))
    ran = []
    for path, method, operation in operations(document):
        if method == "delete" or path.startswith(("/v2", "/jobs/")):
            continue
        parameters = operation.get("parameters", [])
        url = path.format(**{p["name"]: p["example"] for p in parameters if p["in"] == "path"})
        query = {p["name"]: p["example"] for p in parameters if "example" in p and p["in"] == "query"}
        response = client.request(
            method, url, params=query, json=None if method == "get" else example(path, method)
        )
        assert str(response.status_code) == min(operation["responses"]), (path, response.text)
        ran.append(path)
    assert {"/preview", "/jobs", "/explain", "/boundary", "/models/{model_id}/export"} <= set(ran)


def test_the_web_page_loads_nothing_from_elsewhere(client):
    page = client.get("/")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    script = re.search(r'src="(web/[\w-]+\.js)"', page.text)[1]
    assert client.get(script).headers["Content-Type"].startswith("text/javascript")
    refused(client.get("/web/..%2Fsettings.py"), "route_not_found", 404)
    refused(client.get("/web/nothing.js"), "route_not_found", 404)


def test_unknown_routes_and_methods_are_problems_too(client):
    refused(client.get("/nothing"), "route_not_found", 404)
    refused(response := client.get("/predict"), "method_not_allowed", 405)
    assert response.headers["Allow"] == "POST"


def test_allow_names_every_method_of_a_path(client, document):
    for path, methods in document["paths"].items():
        expected = {method.upper() for method in methods} | ({"HEAD"} if "get" in methods else set())
        assert set(client.patch(re.sub(r"\{\w+\}", "x", path)).headers["Allow"].split(", ")) == expected, path


def test_a_generated_client_needs_no_optional_field(document):
    """openapi-typescript makes every field that has a default a required one."""
    schemas = document["components"]["schemas"]
    for name in ("TrainRequest", "PredictRequest", "BoundaryRequest", "InferenceRequest", "InputTensor"):
        assert not [key for key, field in schemas[name]["properties"].items() if "default" in field], name
    assert "Default: 200." in schemas["BoundaryRequest"]["properties"]["resolution"]["description"]

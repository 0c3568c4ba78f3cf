"""The Open Inference Protocol on a real server. /predict and /predict_proba are the oracle."""

import json
import os
import random
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
CLIENTS_PYTHON = Path(os.environ.get("POLYLOGIT_TEST_CLIENTS", ROOT / ".venv-clients")) / "bin/python"
JSON_LENGTH = "Inference-Header-Content-Length"

POINTS = [[0.25, -0.5], [1.5, 1.25], [-1.0, 0.0]]
CUSTOMERS = [  # in another order than the file's, with a column that the model does not use
    ("contract", "BYTES", ["monthly", "two years", "décennal"]),
    ("paperless", "BOOL", [True, False, True]),
    ("monthly_charge", "FP32", [110.5, float("nan"), 60.0]),
    ("tenure_months", "INT64", [2, 60, 14]),
    ("support_calls", "INT64", [4, 0, 1]),
    ("payment", "BYTES", ["cheque", "", "card"]),
    ("note", "BYTES", ["a", "b", "c"]),
]


def train(client, example, target):
    file = (ROOT / f"examples/{example}.csv").read_bytes()
    reply = client.post("/train", params={"target": target, "degree": 2, "C": 1}, files={"file": file})
    return reply.raise_for_status().json()["model_id"]


@pytest.fixture(scope="module")
def circle(client):
    return train(client, "circle", "inside")


@pytest.fixture(scope="module")
def churn(client):
    model_id = train(client, "customers", "churned")
    client.put("/aliases/v2-churn", json={"model_id": model_id}).raise_for_status()
    return "v2-churn"


def expected(client, model, rows, **options):
    body = json.dumps({"model_id": model, "X": rows, **options})
    labels = client.post("/predict", content=body).json()["predictions"]
    options = {key: value for key, value in options.items() if key == "columns"}
    body = json.dumps({"model_id": model, "X": rows, **options})
    return labels, client.post("/predict_proba", content=body).json()["probabilities"]


def tensor(**changes):
    return {"name": "rows", "shape": [3, 2], "datatype": "FP64", "data": POINTS, **changes}


def binary_tensor(size, **changes):
    return tensor(data=None, parameters={"binary_data_size": size}, **changes)


def infer(client, model, inputs, raw=b"", **request):
    head = json.dumps({"inputs": inputs, **request}).encode()
    headers = {JSON_LENGTH: str(len(head))} if raw else {}
    return client.post(f"/v2/models/{model}/infer", content=head + raw, headers=headers)


@pytest.mark.parametrize("library", ["tritonclient", "kserve"])
def test_standard_clients_work_at_their_defaults(library, server, client, circle, churn):
    if not any(CLIENTS_PYTHON.parents[1].glob(f"lib/*/site-packages/{library}")):
        pytest.skip(f"{library} is not in .venv-clients, which `make test` builds")
    spirals = train(client, "spirals", "arm")
    matrix = [("input-0", "FP32", POINTS)]
    cases = json.dumps([(circle, matrix), (spirals, matrix), (churn, CUSTOMERS)])
    script = Path(__file__).with_name("inference_clients.py")
    output = subprocess.check_output([CLIENTS_PYTHON, script, library, server.url], input=cases.encode())

    names, _, columns = zip(*CUSTOMERS, strict=True)
    answers = [
        expected(client, circle, POINTS),
        expected(client, spirals, POINTS),
        expected(client, churn, list(zip(*columns, strict=True)), columns=names),
    ]
    for seen, (labels, probabilities) in zip(json.loads(output), answers, strict=True):
        assert seen["predict"] == labels
        np.testing.assert_allclose(seen["predict_proba"], probabilities, rtol=1e-12)
        assert seen["health"] == [True, True, True]
        assert seen["absent_is_ready"] is False
        assert client.get("/models/absent").json()["detail"] in seen["error"]


@pytest.mark.parametrize("data", [POINTS, np.ravel(POINTS).tolist()], ids=["nested", "flat"])
def test_json_in_and_out(client, circle, data):
    reply = infer(client, circle, [tensor(data=data)], id="42").json()
    labels, probabilities = expected(client, circle, POINTS)
    assert (reply["model_name"], reply["id"]) == (circle, "42")
    assert reply["outputs"] == [
        {"name": "predict", "datatype": "INT64", "shape": [3], "data": labels},
        {
            "name": "predict_proba",
            "datatype": "FP64",
            "shape": [3, 2],
            "data": np.ravel(probabilities).tolist(),
        },
    ]
    assert reply["parameters"] == {"model_id": circle, "classes": "[0,1]", "warnings": "[]"}


@pytest.mark.parametrize(
    ("datatype", "code"),
    {"FP16": "e", "FP32": "f", "FP64": "d", "INT8": "b", "INT32": "i", "UINT16": "H", "UINT64": "Q"}.items(),
)
def test_binary_datatypes_are_little_endian_rows(client, circle, datatype, code):
    raw = struct.pack(f"<6{code}", 0, 1, 2, 0, 1, 1)
    reply = infer(client, circle, [binary_tensor(len(raw), datatype=datatype)], raw).json()
    _, probabilities = expected(client, circle, [[0, 1], [2, 0], [1, 1]])
    np.testing.assert_allclose(reply["outputs"][1]["data"], np.ravel(probabilities), rtol=1e-12)


def test_an_output_can_override_the_requests_form(client, circle):
    outputs = [{"name": "predict_proba"}, {"name": "predict", "parameters": {"binary_data": False}}]
    reply = infer(client, circle, [tensor()], outputs=outputs, parameters={"binary_data_output": True})
    split = int(reply.headers[JSON_LENGTH])
    first, second = json.loads(reply.content[:split])["outputs"]
    labels, probabilities = expected(client, circle, POINTS)
    assert first["parameters"] == {"binary_data_size": 48}
    assert list(struct.unpack("<6d", reply.content[split:])) == np.ravel(probabilities).tolist()
    assert second["data"] == labels


def test_a_large_tensor_gives_what_its_rows_give_alone(client, circle):
    raw = np.tile(POINTS, (20_000, 1)).tobytes()
    inputs = [binary_tensor(len(raw), shape=[60_000, 2])]
    reply = infer(client, circle, inputs, raw, outputs=[{"name": "predict"}]).json()
    assert reply["outputs"][0]["data"] == expected(client, circle, POINTS)[0] * 20_000


def test_a_threshold_and_warnings_travel_as_parameters(client, circle):
    rows = [[0, 0], [50, 50]]
    inputs = [tensor(shape=[2, 2], data=rows)]
    reply = infer(client, circle, inputs, parameters={"threshold": 1.0, "content_type": "np"}).json()
    assert reply["outputs"][0]["data"] == [0, 0] != expected(client, circle, rows)[0]
    assert [notice["code"] for notice in json.loads(reply["parameters"]["warnings"])] == ["out_of_range"] * 2


@pytest.mark.parametrize(
    ("classes", "datatype", "sent"),
    [([False, True], "BOOL", [False, True]), ([1, 2**63], "BYTES", ["1", str(2**63)])],
)
def test_labels_keep_their_type_where_the_protocol_has_it(client, classes, datatype, sent):
    body = {"X": [[0], [1], [2], [3]], "y": sorted(classes * 2), "degree": 1, "C": 1}
    model = client.post("/train", json=body).json()["model_id"]
    output = infer(client, model, [tensor(shape=[2], data=[0, 3])]).json()["outputs"][0]
    assert (output["datatype"], output["data"]) == (datatype, sent)


def test_metadata_lists_the_tensors(client, churn):
    metadata = client.get(f"/v2/models/{churn}").json()
    assert {each["name"]: each["datatype"] for each in metadata["inputs"]} == {
        **dict.fromkeys(["tenure_months", "monthly_charge", "support_calls"], "FP64"),
        **dict.fromkeys(["contract", "payment"], "BYTES"),
        "paperless": "BOOL",
    }
    assert metadata["outputs"] == [
        {"name": "predict", "datatype": "BYTES", "shape": [-1]},
        {"name": "predict_proba", "datatype": "FP64", "shape": [-1, 2]},
    ]


def column(name, *cells):
    return tensor(name=name, shape=[len(cells)], data=cells)


@pytest.mark.parametrize(
    ("inputs", "raw", "cause"),
    [
        ([], b"", "inputs"),
        ([tensor(datatype="FP128")], b"", "datatype"),
        ([tensor(shape=[0, 2], data=[])], b"", "shape"),
        ([tensor(shape=[2**62, 2])], b"", "6 cells"),
        ([tensor(shape=[1, 6], data=[0] * 6)], b"", "[rows, 2]"),
        ([tensor(shape=[2], data=[0, 0])], b"", "takes 2"),
        ([tensor(data=[[1, 2, 3], [4], [5, 6]])], b"", "a row"),
        ([tensor(data=[1, 2, 3, 4, 5, "6"])], b"", "not FP64"),
        ([tensor(data=[1, 2, 3, 4, 5, True])], b"", "not FP64"),
        ([tensor(data=[1, 2, 3, 4, 5, 10**400])], b"", "too large"),
        ([tensor(data=None)], b"", "exactly one"),
        ([binary_tensor(48)], bytes(40), "declare 48"),
        ([binary_tensor(47)], bytes(47), "middle"),
        ([binary_tensor(48)], struct.pack("<6d", 0, 0, 0, float("inf"), 0, 0), "row 2"),
        ([binary_tensor(5, datatype="BYTES")], b"\x09\0\0\0a", "middle"),
        ([binary_tensor(5, datatype="BYTES")], b"\x01\0\0\0\xff", "UTF-8"),
        ([column("x", 1, 2), column("y", 1)], b"", "shape [2]"),
        ([column("x", 1), column("z", 1)], b"", "'y'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tensors_are_refused_in_the_protocols_form(client, circle, inputs, raw, cause):
    reply = infer(client, circle, inputs, raw)
    assert (reply.status_code, reply.headers["content-type"]) == (400, "application/json")
    assert list(reply.json()) == ["error"]
    assert cause.lower() in reply.json()["error"].lower()


@pytest.mark.parametrize("length", ["-1", "x", "99999", "9" * 5000], ids=lambda text: text[:6])
def test_a_wrong_json_length_is_refused(client, circle, length):
    reply = client.post(
        f"/v2/models/{circle}/infer", json={"inputs": [tensor()]}, headers={JSON_LENGTH: length}
    )
    assert reply.status_code == 400
    assert JSON_LENGTH in reply.json()["error"]


def test_no_damaged_body_gives_a_server_error(client, circle):
    inputs = [binary_tensor(24, name="x", shape=[3]), column("y", 1, 2, 3)]
    head = json.dumps({"inputs": inputs, "parameters": {"threshold": 0.5}}).encode()
    chance, statuses = random.Random(0), set()
    for _ in range(400):
        body = bytearray(head + chance.randbytes(24))
        body[chance.randrange(len(body))] = chance.choice(b'0129-.,[]{}"\\e \xff')
        reply = client.post(
            f"/v2/models/{circle}/infer", content=bytes(body), headers={JSON_LENGTH: str(len(head))}
        )
        statuses.add(reply.status_code)
    assert statuses == {200, 400}


def test_a_date_is_sent_as_text(client):
    days = [f"2024-{month:02}-{day:02}" for month in range(1, 13) for day in range(1, 29, 3)]
    body = {
        "X": [{"since": day} for day in days],
        "y": [day > "2024-07" for day in days],
        "degree": 1,
        "C": 1,
    }
    path = f"/v2/models/{client.post('/train', json=body).json()['model_id']}"
    [described] = client.get(path).json()["inputs"]
    assert described == {"name": "since", "datatype": "BYTES", "shape": [-1]}
    tensor = described | {"shape": [2], "data": ["2024-02-02", "2024-11-11"]}
    assert client.post(f"{path}/infer", json={"inputs": [tensor]}).json()["outputs"][0]["data"] == [
        False,
        True,
    ]

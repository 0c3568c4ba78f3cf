"""Compressed bodies, and forms as other clients write them."""

import gzip
import json
import zlib

import pytest

from tests.calls import CSV, as_csv, circle, ok, refused, train

GZIP = {"Content-Encoding": "gzip"}
TABLE = as_csv(circle())
LARGE = b"a,b\n" + b"".join(b"%d,0.5\n" % row for row in range(200_000))


def form(*parts):
    return b"".join(b"--edge\r\n%s\r\n\r\n%s\r\n" % part for part in parts) + b"--edge--\r\n"


FORM = {"Content-Type": "multipart/form-data; boundary=edge"}
FILE = b'Content-Disposition: form-data; name="file"; filename="rows.csv"'


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (json.dumps({"X": circle()["X"]}).encode(), {}),
        (TABLE, CSV),
        (LARGE, CSV),
        (form((FILE, TABLE)), FORM),
        (form((FILE, LARGE)), FORM),
    ],
    ids=["JSON", "CSV", "large CSV", "form", "large form"],
)
def test_a_compressed_body_is_read_as_the_plain_one(client, body, headers):
    expected = ok(client.post("/columns", content=body, headers=headers))
    for encoding, packed in [
        ("gzip", gzip.compress(body)),
        ("GZIP", gzip.compress(body[:99]) + gzip.compress(body[99:])),
        ("gzip", iter([gzip.compress(body)[:7], gzip.compress(body)[7:]])),
        ("deflate", zlib.compress(body)),
        ("identity", body),
    ]:
        response = client.post("/columns", content=packed, headers={**headers, "Content-Encoding": encoding})
        assert ok(response) == expected


def test_the_inference_protocol_takes_gzip(client):
    path = f"/v2/models/{train(client, **circle(), degree=2, C=1)['model_id']}/infer"
    body = {"inputs": [{"name": "rows", "shape": [1, 2], "datatype": "FP64", "data": [0.1, 0.2]}]}
    packed = gzip.compress(json.dumps(body).encode())
    assert ok(client.post(path, content=packed, headers=GZIP)) == ok(client.post(path, json=body))


def test_limits_count_the_unpacked_bytes(make_client):
    client = make_client(max_json_bytes=100_000, max_file_bytes=1_000_000)
    packed = gzip.compress(b" " * 50_000_000)
    assert len(packed) < 100_000
    for headers in ({}, CSV):
        refused(client.post("/columns", content=packed, headers=headers | GZIP), "too_large", 413)


@pytest.mark.parametrize("damaged", [TABLE, gzip.compress(TABLE)[:-9], gzip.compress(TABLE) + b"more"])
def test_a_damaged_body_is_never_read_in_part(client, damaged):
    refused(client.post("/columns", content=damaged, headers=CSV | GZIP), "invalid_compression")


def test_another_encoding_is_named(client):
    response = client.post("/columns", content=b"{}", headers={"Content-Encoding": "br"})
    assert "'br'" in refused(response, "unsupported_encoding", 415)


@pytest.mark.parametrize("order", [1, -1])
def test_a_name_in_the_content_type_of_a_part_is_not_the_name_of_the_field(client, order):
    headers = b"\r\n".join([FILE, b'CONTENT-TYPE: text/csv; name="rows.csv"; charset=latin-1'][::order])
    response = client.post("/columns", content=form((headers, "é,b\n1,2\n".encode("latin-1"))), headers=FORM)
    assert ok(response)["columns"][0]["name"] == "é"

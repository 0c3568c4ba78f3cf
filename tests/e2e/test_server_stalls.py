"""Clients that stop sending or reading, and a server that runs short of disk or descriptors."""

import json
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from time import sleep

import httpx
import psutil
import pytest

from tests.calls import CSV, as_csv, circle, endless_fit, ok, refused, train
from tests.servers import Server, is_gone, wait_until

MIB = 2**20
LARGE_CSV = b"a,b\n" + b"0.25,0.75\n" * 100_000
HEAD = b"POST /columns HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/csv\r\nContent-Length: %d\r\n\r\n"
UPLOAD = HEAD % len(LARGE_CSV) + LARGE_CSV

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("impatient"), stall_seconds=1) as server:
        yield server


@pytest.fixture
def connect():
    """`connect(server, sent)` opens a connection and sends that much."""
    with ExitStack() as connections:

        def opened(server, sent=b""):
            connection = socket.create_connection(("127.0.0.1", server.settings["port"]), timeout=60)
            connections.enter_context(connection).sendall(sent)
            return connection

        yield opened


def until_closed(connection):
    received = bytearray()
    with suppress(ConnectionResetError):
        while chunk := connection.recv(MIB):
            received += chunk
    return bytes(received)


def large_boundary(server):
    model_id = train(server.client, **circle(), degree=2, C=1)["model_id"]
    return f"/boundary?model_id={model_id}&resolution=1000"


def held_replies(server):
    """The sizes of the nameless files that the server has open."""
    descriptors = Path(f"/proc/{server.process.pid}/fd").iterdir()
    with suppress(FileNotFoundError):
        return [link.stat().st_size for link in descriptors if link.readlink().parent == server.temporary]


@pytest.mark.parametrize("sent", [20, 100, 800_000], ids=["in the head", "early", "once on disk"])
def test_a_request_that_falls_silent_gets_a_408(impatient, connect, sent):
    head, _, body = until_closed(connect(impatient, UPLOAD[:sent])).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 408 ")
    assert json.loads(body)["code"] == "request_timed_out"
    wait_until(lambda: not list(impatient.temporary.iterdir()))


def test_a_request_that_timed_out_is_counted_as_one(impatient, connect):
    until_closed(connect(impatient, UPLOAD[:100]))
    wait_until(lambda: 'route="/columns",status="408"' in impatient.client.get("/metrics").text)


def test_a_connection_that_asks_nothing_is_closed_without_a_reply(impatient, connect):
    assert until_closed(connect(impatient)) == b""


def test_a_slow_upload_and_a_long_fit_are_not_stalls(impatient, connect):
    connection = connect(impatient)
    for start in range(0, len(UPLOAD), 100_000):
        connection.sendall(UPLOAD[start : start + 100_000])
        sleep(0.15)
    assert connection.recv(MIB).startswith(b"HTTP/1.1 200 ")
    with pytest.raises(httpx.ReadTimeout):
        impatient.client.post("/train", json=endless_fit(), timeout=2)


@on_linux
def test_a_reply_that_is_not_read_waits_on_disk_and_is_then_dropped(impatient, connect):
    path = large_boundary(impatient)
    whole = impatient.client.get(path).content
    assert len(json.loads(whole)["labels"]) == 1000
    wait_until(lambda: held_replies(impatient) == [])
    connection = connect(impatient, f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    wait_until(lambda: held_replies(impatient) == [len(whole)])
    wait_until(lambda: held_replies(impatient) == [])
    assert len(until_closed(connection)) < len(whole)


def test_large_uploads_are_bounded_and_small_ones_go_on(tmp_path, connect):
    with Server(tmp_path, max_uploads=2) as server:
        for _ in range(5):
            connect(server, UPLOAD[:100])  # a promise alone takes no place
        stalled = [connect(server, UPLOAD[:800_000]) for _ in range(2)]
        wait_until(lambda: len(list(server.temporary.iterdir())) == 2)
        response = server.client.post("/columns", content=LARGE_CSV, headers=CSV)
        refused(response, "too_many_uploads", 429)
        assert response.headers["Retry-After"]
        ok(server.client.post("/columns", content=as_csv(circle()), headers=CSV))
        stalled[0].close()
        assert ok(server.client.post("/columns", content=LARGE_CSV, headers=CSV))["n_rows"] == 100_000
        server.stop(signal.SIGKILL)  # it would wait for the stalled ones


def test_a_crowd_of_stalled_uploads_is_cleared_early_and_breaks_nothing(tmp_path, connect):
    with Server(
        tmp_path, launcher=["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"], stall_seconds=20
    ) as server:
        stalled = [connect(server, UPLOAD[:1000]) for _ in range(170)]
        ok(server.client.post("/columns", content=LARGE_CSV, headers=CSV))
        assert b"Nothing arrived for 2 seconds" in until_closed(stalled[0])
        server.stop(signal.SIGKILL)
    assert "ERROR" not in server.log.read_text()


def test_workers_outlive_a_temporary_folder_with_no_room(tmp_path):
    """A limit on the size of files stands for a full disk, which only root could make."""
    with Server(tmp_path, workers=2, launcher=["sh", "-c", 'ulimit -f 8000 && exec "$@"', "sh"]) as server:
        path = large_boundary(server)
        workers = psutil.Process(server.process.pid).children()
        refused(server.client.get(path), "disk_full", 507)
        refused(server.client.post("/columns", content=LARGE_CSV * 9, headers=CSV), "disk_full", 507)
        ok(server.client.post("/columns", content=as_csv(circle()), headers=CSV))
        assert 'status="507"' in server.client.get("/metrics").text
        assert not any(map(is_gone, workers))
        if sys.platform == "linux":  # touching a mapped file on a full disk is a SIGBUS
            mapped = [region.path for worker in workers for region in worker.memory_maps()]
            assert not [path for path in mapped if path.startswith(str(server.temporary))]

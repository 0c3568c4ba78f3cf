"""MinIO behind a proxy that throttles, stalls and reports conflicts as AWS does."""

import itertools
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import pytest

from polylogit_service.errors import StoreUnavailable
from polylogit_service.store import JobRecord, job_records, open_store, s3
from tests.servers import Server, wait_until

SLOW_DOWN, CONFLICT, STALL = (503, "SlowDown"), (409, "ConditionalRequestConflict"), (None, None)


class Proxy(BaseHTTPRequestHandler):
    """`server.fault(method, path)` gives a status and a code to answer with, or None to pass a request on."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (fault := self.server.fault(self.command, self.path)) == STALL:
            self.rfile.read()  # until the client gives up
            return
        if fault:
            reply = httpx.Response(fault[0], text=f"<Error><Code>{fault[1]}</Code></Error>")
        else:
            reply = self.server.minio.request(
                self.command, self.path, headers=self.headers.items(), content=body
            )
        self.send_response_only(reply.status_code)
        for name, value in reply.headers.items():
            if name != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.content)

    do_GET = do_HEAD = do_PUT = do_DELETE = answer


@pytest.fixture
def proxy(bucket, monkeypatch):
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server,
        httpx.Client(base_url=os.environ["AWS_ENDPOINT_URL"], trust_env=False) as server.minio,
    ):
        server.fault = lambda method, path: None
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def fail_next(proxy, count, fault, only="PUT"):
    faults = itertools.repeat(fault, count)
    proxy.fault = lambda method, path: next(faults, None) if method == only else None


@pytest.fixture
def waited(monkeypatch):
    """The pauses between tries pass on a clock of their own."""
    pauses = []
    monkeypatch.setattr(s3, "sleep", pauses.append)
    monkeypatch.setattr(s3, "monotonic", lambda: sum(pauses))
    return pauses


def test_every_operation_outlasts_throttling(bucket, proxy, waited):
    blobs = open_store(bucket.url).blobs
    for method, act, expected in [
        ("PUT", lambda: blobs.write("a/b", b"1"), None),
        ("PUT", lambda: blobs.write_once("a/c", b"2"), None),
        ("GET", lambda: blobs.read("a/b"), b"1"),
        ("HEAD", lambda: blobs.exists("a/c"), True),
        ("DELETE", lambda: blobs.delete("a/b"), None),
        ("GET", lambda: list(blobs.names("a")), ["c"]),
    ]:
        fail_next(proxy, 4, SLOW_DOWN, method)
        assert act() == expected


def test_patience_lasts_tens_of_seconds_and_is_not_spent_on_probes_or_refusals(bucket, proxy, waited):
    store = open_store(bucket.url)
    proxy.fault = lambda method, path: (403, "AccessDenied") if method == "PUT" else SLOW_DOWN
    for act in (store.ping, lambda: store.blobs.write("a/b", b"")):
        with pytest.raises(StoreUnavailable):
            act()
    assert waited == []
    proxy.fault = lambda method, path: CONFLICT
    with pytest.raises(StoreUnavailable):
        store.blobs.write("a/b", b"")
    assert 30 < sum(waited) < 60


@pytest.mark.parametrize("fault", [CONFLICT, STALL], ids=["conflict", "stall"])
@pytest.mark.parametrize("write", ["write", "write_once"])
def test_a_put_that_did_not_land_is_sent_again(bucket, proxy, waited, monkeypatch, fault, write):
    monkeypatch.setattr(s3, "_PUT_TIMEOUT", 0.2)
    blobs = open_store(bucket.url).blobs
    fail_next(proxy, 4, fault)
    getattr(blobs, write)("a/b", b"mine")
    assert blobs.read("a/b") == b"mine"


def test_a_job_that_throttling_silenced_is_not_given_up(bucket, proxy, monkeypatch):
    jobs = open_store(bucket.url).jobs
    jobs.update(job := JobRecord(status="running"))
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 2 * job_records.MAX_SILENCE)
    monkeypatch.setattr(job_records, "_PROMPT_WRITE", 0.1)
    fail_next(proxy, 4, SLOW_DOWN)
    assert [jobs.get(job.job_id).status for _ in range(2)] == ["running"] * 2


def test_a_finished_fit_is_kept_and_its_job_shows_life_while_the_bucket_throttles(bucket, proxy, tmp_path):
    puts = []

    def throttle_the_model_until_a_heartbeat(method, path):
        if method == "PUT" and (puts or "/models/" in path):
            puts.append(path)
            if "/models/" in path and (len(puts) < 6 or not any("state" in put for put in puts)):
                return SLOW_DOWN
        return None

    proxy.fault = throttle_the_model_until_a_heartbeat
    with Server(tmp_path, store=bucket.url) as server:
        body = {"X": [[0], [1], [2], [3]], "y": [0, 1, 0, 1], "degree": 1, "C": 1}
        job = server.client.post("/jobs", json=body).headers["Location"]
        wait_until(lambda: server.client.get(job).json()["status"] not in ("queued", "running"))
        assert server.client.get(f"/models/{server.client.get(job).json()['model_id']}").status_code == 200

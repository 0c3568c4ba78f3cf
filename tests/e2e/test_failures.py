"""Real servers whose processes, replicas and bucket fail."""

import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from benchmarks import crashes
from tests.calls import ok
from tests.servers import Server, is_gone, wait_until

SMALL = {"X": [[0], [1], [2], [3]], "y": [0, 1, 0, 1], "degree": 1, "C": 1}
ENDLESS = {**SMALL, "solver": "gradient_descent", "learning_rate": 1e-20, "tol": 0, "max_iter": 10**9}


def train(server):
    return server.client.post("/train", json=SMALL).raise_for_status().json()["model_id"]


def predict(server, name):
    return server.client.post("/predict", json={"model_id": name, "X": [[1]]})


def job(server, job_id):
    return server.client.get(f"/jobs/{job_id}").raise_for_status().json()


def submit_endless_job(server):
    """From a file too large to stay in memory, so that there is an upload to clean up."""
    rows = "x,y\n" + "0,0\n1,1\n2,0\n3,1\n" * 40_000
    options = {name: value for name, value in ENDLESS.items() if name not in ("X", "y")}
    reply = server.client.post("/jobs", data={"target": "y", **options}, files={"file": ("rows.csv", rows)})
    return reply.raise_for_status().json()["job_id"]


def start_endless_job(server):
    job_id = submit_endless_job(server)
    wait_until(lambda: job(server, job_id)["status"] == "running")
    return job_id


def failure(server, job_id):
    wait_until(lambda: job(server, job_id)["status"] == "failed")
    return job(server, job_id)["error"]["code"]


def pool_process(server):
    (child,) = wait_until(psutil.Process(server.process.pid).children)
    return child


def uploads(server):
    return list(server.temporary.glob("polylogit-upload-*"))


def stored(server):
    return server.client.get("/models").json()["models"]


def test_kill_9_during_concurrent_training_harms_no_acknowledged_model(tmp_path):
    counts = crashes.run(tmp_path, rounds=3)
    assert counts["acknowledged"] >= 3 * crashes.CLIENTS
    assert (counts["lost or changed"], counts["damaged files"]) == (0, 0)


def test_a_killed_pool_process_fails_one_training_and_frees_its_place(tmp_path):
    with Server(tmp_path, training_processes=1, training_queue=0) as server:
        job_id = start_endless_job(server)
        assert server.client.post("/train", json=SMALL).status_code == 429
        pool_process(server).kill()
        assert failure(server, job_id) == "worker_lost"
        assert (stored(server), uploads(server)) == ([], [])
        assert predict(server, train(server)).status_code == 200


def test_the_time_limit_ends_trainings_and_jobs(tmp_path):
    with Server(tmp_path, max_fit_seconds=1) as server:
        assert server.client.post("/train", json=ENDLESS).json()["code"] == "fit_timed_out"
        assert failure(server, submit_endless_job(server)) == "fit_timed_out"
        assert stored(server) == uploads(server) == psutil.Process(server.process.pid).children() == []


def test_sigterm_ends_a_job_in_mid_fit_and_says_so(tmp_path):
    with Server(tmp_path) as server:
        job_id, fit = start_endless_job(server), pool_process(server)
        assert server.stop() == 0
        assert (is_gone(fit), uploads(server)) == (True, [])
        assert job(server.start(), job_id)["error"]["code"] == "shutting_down"


@pytest.fixture
def replicas(bucket, tmp_path):
    with Server(tmp_path / "a", store=bucket.url) as a, Server(tmp_path / "b", store=bucket.url) as b:
        yield a, b


def test_replicas_share_models_aliases_and_jobs(replicas):
    a, b = replicas
    old, new = train(a), train(a)
    assert predict(b, new).status_code == 200
    a.client.put("/aliases/live", json={"model_id": old}).raise_for_status()
    assert predict(b, "live").json()["model_id"] == old
    assert b.client.delete(f"/models/{old}").status_code == 409
    a.client.put("/aliases/live", json={"model_id": new}).raise_for_status()
    a.client.delete(f"/models/{old}").raise_for_status()
    wait_until(lambda: predict(b, "live").json()["model_id"] == new and predict(b, old).status_code == 404)

    job_id, fit = start_endless_job(a), pool_process(a)
    wait_until(lambda: job(b, job_id)["status"] == "running")
    b.client.delete(f"/jobs/{job_id}").raise_for_status()
    assert job(a, job_id)["status"] == "cancelled"
    wait_until(lambda: is_gone(fit) and not uploads(a))
    assert len(stored(b)) == 1


def test_a_dead_replica_leaves_no_running_job_process_or_upload(replicas):
    a, b = replicas
    job_id, fit = start_endless_job(a), pool_process(a)
    a.stop(signal.SIGKILL)
    wait_until(lambda: is_gone(fit))
    assert uploads(a)
    a.start()
    wait_until(lambda: not uploads(a))
    assert failure(b, job_id) == "server_lost"


def test_while_the_bucket_is_away_predictions_go_on_and_training_is_refused(bucket, tmp_path):
    with Server(tmp_path, store=bucket.url) as server:
        model_id = train(server)
        server.client.put("/aliases/live", json={"model_id": model_id}).raise_for_status()
        before = predict(server, "live").raise_for_status().json()
        with bucket.minio.down():
            assert server.client.get("/ready").status_code == 503
            assert server.client.get("/health").status_code == 200
            for route in ("/train", "/jobs"):
                assert server.client.post(route, json=SMALL).status_code == 503
            assert predict(server, "live").json() == predict(server, model_id).json() == before
        wait_until(lambda: server.client.get("/ready").is_success)
        assert [model["model_id"] for model in stored(server)] == [model_id]
        assert predict(server, train(server)).status_code == 200


def test_readiness_probes_do_not_queue_behind_requests_that_a_hung_bucket_holds(bucket, tmp_path):
    with Server(tmp_path, store=bucket.url) as server, ThreadPoolExecutor(100) as threads:
        with bucket.minio.frozen():
            listings = [threads.submit(server.client.get, "/models") for _ in range(90)]
            for probe in threads.map(server.client.get, ["/ready", "/v2/health/ready"]):
                assert probe.status_code == 503
            assert not all(listing.done() for listing in listings)
        wait_until(lambda: server.client.get("/v2/health/ready").is_success)


def test_a_bucket_that_hangs_stops_neither_predictions_on_files_nor_a_clean_exit(bucket, tmp_path):
    with Server(tmp_path, store=bucket.url) as server:
        predict(server, model_id := train(server)).raise_for_status()
        for _ in range(8):
            submit_endless_job(server)
        with bucket.minio.frozen():
            reply = server.client.post("/predict", data={"model_id": model_id}, files={"file": "x0\n1\n"})
            assert len(ok(reply)["predictions"]) == 1
            assert (server.stop(), uploads(server)) == (0, [])

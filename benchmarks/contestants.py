"""Starting polylogit and MLServer on their models, and asking them for probabilities."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import mkdtemp

import joblib
import numpy as np

from tests.servers import Server, free_port

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OTEL_SDK_DISABLED": "true"}
# MLServer is tried with each (parallel_workers, max_batch_size, max_batch_time), and races with its best.
PEER_SETTINGS = [(0, 16, 0.002), (0, 8, 0.001), (0, 16, 0.01), (0, 0, 0), (1, 16, 0.002)]


@dataclass(frozen=True)
class Running:
    url: str
    pid: int
    seconds_to_answer: float


def polylogit(folder, **trainings):
    """Stores a model under each keyword's name, and gives the way to launch a server on them."""
    with Server(folder) as server:
        for name, request in trainings.items():
            model_id = server.client.post("/train", **request).raise_for_status().json()["model_id"]
            server.client.put(f"/aliases/{name}", json={"model_id": model_id}).raise_for_status()
    program = Path(sys.executable).with_name("polylogit")
    return lambda port: [program, "serve", "--store", server.store, "--port", str(port)]


def mlserver(program, parent, pipeline, workers, batch_size, batch_seconds):
    def command(port):
        server = {
            "host": "127.0.0.1",
            "http_port": port,
            "grpc_port": free_port(),
            "parallel_workers": workers,
        }
        frugal = {"debug": False, "metrics_endpoint": None, "gzip_enabled": False}
        scratch = {"metrics_dir": str(folder / "metrics"), "environments_dir": str(folder / "environments")}
        (folder / "settings.json").write_text(json.dumps(server | frugal | scratch))
        return [program.resolve(), "start", folder]

    folder = Path(mkdtemp(dir=parent))
    joblib.dump(pipeline, folder / "model.joblib")
    model = {"name": "model", "implementation": "mlserver_sklearn.SKLearnModel"}
    batching = {"max_batch_size": batch_size, "max_batch_time": batch_seconds}
    (folder / "model-settings.json").write_text(json.dumps(model | batching))
    return command


@contextmanager
def running(command, first_call):
    """A server that has answered the call or, with none, a probe."""
    port = free_port()
    arguments = command(port)
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, env=os.environ | ONE_THREAD, start_new_session=True, **quiet) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            while not (ask(url, first_call) is not None if first_call else is_alive(url)):
                assert process.poll() is None and time.perf_counter() < started + 120, f"{arguments} failed"
                time.sleep(0.005)
            yield Running(url, process.pid, time.perf_counter() - started)
        finally:
            os.killpg(process.pid, signal.SIGKILL)  # MLServer with workers can hang on SIGTERM


def is_alive(url):
    with suppress(ConnectionError):
        (connection := HTTPConnection(url.removeprefix("http://"))).request("GET", "/v2/health/live")
        return connection.getresponse().status == 200


def ask(url, call):
    """The probabilities in the reply, flat, or None if the server cannot answer yet."""
    connection = HTTPConnection(url.removeprefix("http://"))
    with suppress(ConnectionError):
        connection.request("POST", call.path, call.body, call.headers)
        reply = connection.getresponse()
        if reply.status != 200:
            return None
        if json_length := reply.getheader("Inference-Header-Content-Length"):
            return np.frombuffer(reply.read()[int(json_length) :])
        answer = json.load(reply)
        return np.ravel(answer["outputs"][0]["data"] if "outputs" in answer else answer["probabilities"])
    return None

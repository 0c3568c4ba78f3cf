"""Real Dask processes that have another polylogit, or none."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from distributed import Client

import polylogit
from polylogit.options import Options
from polylogit.training import train
from polylogit_service.datasets import open_dataset
from polylogit_service.datasets.cluster import on_cluster
from polylogit_service.errors import StoreUnavailable
from tests.servers import free_port

EXAMPLES = str(Path(__file__).parents[2] / "examples")


@pytest.fixture
def start(tmp_path):
    """`start(role, installation)` runs a scheduler or a worker on loopback, and returns its address."""
    (tmp_path / "none").mkdir()
    for package in ("polylogit", "polylogit_service"):
        (tmp_path / "none" / f"{package}.py").write_text(f"raise ModuleNotFoundError({package!r})")
    copy = shutil.copytree(Path(polylogit.__file__).parent, tmp_path / "other" / "polylogit")
    (copy / "added.py").write_text("LATER = True")
    addresses = {}

    def run(role, installation):
        port = str(free_port())
        flags = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        if role == "scheduler":
            flags += ["--port", port]
        else:
            flags += [addresses["scheduler"], "--worker-port", port, "--no-nanny", "--nthreads", "1"]
        env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / installation), *sys.path])}
        process = subprocess.Popen([sys.executable, "-m", "dask", role, *flags], env=env, cwd=tmp_path)
        processes.enter_context(process)
        processes.callback(process.kill)
        addresses[role] = f"tcp://127.0.0.1:{port}"
        with closing(Client(addresses["scheduler"], timeout=60, set_as_default=False)) as client:
            if role == "worker":
                client.wait_for_workers(1, timeout=60)
        return addresses[role]

    with ExitStack() as processes:
        yield run


def refusal(scheduler):
    with (
        pytest.raises(StoreUnavailable) as refused,
        open_dataset(EXAMPLES, "circle.csv", dask=scheduler) as dataset,
    ):
        train(dataset, Options(degree=1, C=1), target="inside")
    assert refused.value.code == "cluster_mismatch"
    return refused.value.message


def test_a_scheduler_without_polylogit_is_named(start):
    assert "scheduler lacks" in refusal(start("scheduler", "none"))


@pytest.mark.parametrize(("installation", "fault"), [("none", "lacks"), ("other", "runs another version")])
def test_a_worker_without_the_same_polylogit_is_named(start, installation, fault):
    scheduler, worker = start("scheduler", "same"), start("worker", installation)
    assert f"worker at {worker} {fault}" in refusal(scheduler)


@pytest.mark.parametrize("installation", ["none", "other"])
def test_so_is_one_that_joins_during_the_fit(start, installation):
    scheduler = start("scheduler", "same")
    with pytest.raises(StoreUnavailable, match="worker at"), on_cluster(scheduler) as executor:
        start("worker", installation)
        list(executor(abs, [1, 2]))

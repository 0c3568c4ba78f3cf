"""Builds the Dockerfile with buildah and runs the image.

It needs no Docker engine and no image registry: a Debian root with Python stands in for the base image.
buildah shares the host's network and processes, so the service is told to listen on loopback.
"""

import json
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from polylogit_service.client import Client, ServiceError
from tests.release.services import answering
from tests.servers import free_port, wait_until

ROOT = Path(__file__).parents[2]
CIRCLE = ROOT / "examples/circle.csv"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
KEY = "a-key"

pytestmark = pytest.mark.skipif(
    not (shutil.which("buildah") and shutil.which("debootstrap") and os.geteuid() == 0),
    reason="building the image needs buildah, debootstrap and root",
)


class Container:
    def __init__(self, folder):
        self.buildah = [
            "buildah",
            "--storage-driver=vfs",
            f"--root={folder}/images",
            f"--runroot={folder}/run",
        ]
        self._make_base(folder / "debian")
        self._call(
            *("build", "--isolation=chroot", "--pull-never", "--format=docker", "--tag=polylogit"),
            *("--build-arg=BASE=localhost/base", f"--volume={CERTIFICATES}:{CERTIFICATES}:ro", ROOT),
        )
        self.config = json.loads(self._call("inspect", "--type=image", "polylogit"))["Docker"]["config"]
        self.name = self._call("from", "--pull-never", "polylogit")
        self.service = self.config["Entrypoint"] + self.config["Cmd"]

    def command(self, arguments, **settings):
        variables = [f"--env=POLYLOGIT_{name.upper()}={value}" for name, value in settings.items()]
        return [*self.buildah, "run", "--isolation=chroot", *variables, self.name, "--", *arguments]

    def _make_base(self, root):
        packages = "--include=python3,python3-venv,ca-certificates"
        subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", root], check=True)
        base = self._call("from", "scratch")
        self._call("add", base, root, "/")
        self._call(
            "config", "--env=PATH=/usr/sbin:/usr/bin:/sbin:/bin", f"--env=PIP_CERT={CERTIFICATES}", base
        )
        self._call("commit", "--rm", base, "localhost/base")

    def _call(self, *arguments):
        return subprocess.check_output([*self.buildah, *arguments], text=True).strip()


@pytest.fixture(scope="module")
def container(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    yield Container(folder)
    shutil.rmtree(folder)  # gigabytes, since this storage driver copies every layer


def service_process(launcher):
    return next(each for each in launcher.children(recursive=True) if each.name() == "polylogit")


def test_it_stays_closed_without_a_key(container):
    done = subprocess.run(container.command(container.service), capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "POLYLOGIT_API_KEY" in done.stderr


def test_a_model_outlives_a_stop_in_the_middle_of_a_fit(container):
    port = free_port()
    command = partial(container.command, host="127.0.0.1", port=port, api_key=KEY)
    _, health_check = container.config["Healthcheck"]["Test"]

    def is_healthy():
        return subprocess.run(command(["sh", "-c", health_check]), capture_output=True).returncode == 0

    with answering(command(container.service), port) as (launcher, url), Client(url, KEY) as client:
        assert is_healthy()
        assert service_process(launcher).uids().real == 10001
        with Client(url) as stranger, pytest.raises(ServiceError, match="key"):
            stranger.aliases()
        model = client.train(CIRCLE, target="inside").model_id
        before = client.predict_proba(model, CIRCLE)
        assert client.plot(model).startswith(b"\x89PNG")
        assert client.export(model)

        endless = {"solver": "gradient_descent", "learning_rate": 1e-9, "max_iter": 10**9, "tol": 0}
        job = client.submit(CIRCLE, target="inside", degree=2, C=1, **endless)
        wait_until(lambda: client.job(job.job_id).status == "running")
        service_process(launcher).terminate()
        assert launcher.wait(10) == 0
    assert not is_healthy()

    assert list(container.config["Volumes"]) == ["/data"]
    assert model in subprocess.check_output(container.command(["ls", "-R", "/data"]), text=True)
    with answering(command(container.service), port) as (_, url), Client(url, KEY) as client:
        assert client.predict_proba(model, CIRCLE) == before
        assert client.job(job.job_id).status == "failed"

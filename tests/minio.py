"""A real MinIO on loopback, and the fixtures `minio` and `bucket`."""

import os
import secrets
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx
import pytest

from tests.servers import free_port, wait_until

BUCKET = "polylogit"


class Minio:
    def __init__(self, program, folder):
        self.address = f"127.0.0.1:{free_port()}"
        self.folder = folder
        self.program = program
        # With keys and an endpoint given, a client never asks a cloud's metadata service for them.
        self.env = {
            "AWS_ACCESS_KEY_ID": "tests",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_REGION": "us-east-1",
        }
        (folder / "data" / BUCKET).mkdir(parents=True)  # MinIO takes a folder that it finds for a bucket

    def start(self):
        env = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": self.env["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": self.env["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        command = [self.program, "server", "--quiet", "--address", self.address, self.folder / "data"]
        with (self.folder / "minio.log").open("a") as log:
            self.process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        wait_until(self._answers)

    def stop(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def down(self):
        """Connections are refused."""
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections are accepted and never answered."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "minio.log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{self.address}/minio/health/cluster", trust_env=False).is_success


@dataclass
class Bucket:
    url: str
    minio: Minio


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    if not (program := shutil.which("minio")):
        pytest.skip("minio is not on PATH")
    server = Minio(program, tmp_path_factory.mktemp("minio"))
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture
def bucket(minio, monkeypatch):
    """An empty prefix. The AWS_* variables point at it, in this process and in those that it starts."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in minio.env.items():
        monkeypatch.setenv(name, value)
    return Bucket(f"s3://{BUCKET}/{secrets.token_hex(4)}", minio)

"""The service under test: a real `polylogit serve` process on loopback, or the app in this process."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from anyio.from_thread import start_blocking_portal


def wait_until(condition, seconds=60):
    """Polls until `condition()` is truthy, and returns what it gave."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return outcome


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """`with Server(folder, workers=2) as server`. Keywords are settings; `env` adds other variables.

    The store (unless one is named), the temporary files and the log are all inside `folder`.
    `launcher` goes before the command.
    """

    def __init__(self, folder, env=None, launcher=(), **settings):
        self.launcher = launcher
        self.folder = Path(folder)
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "server.log"
        self.settings = {"store": self.folder / "models", "port": free_port(), **settings}
        self.store = self.settings["store"]
        self.url = f"http://127.0.0.1:{self.settings['port']}"
        variables = {f"POLYLOGIT_{name.upper()}": str(value) for name, value in self.settings.items()}
        self.env = {**os.environ, "TMPDIR": str(self.temporary), **variables, **(env or {})}

    def start(self):
        """Starts the server, or starts it again on the same port and store. `client` holds the API key."""
        command = [*self.launcher, Path(sys.executable).with_name("polylogit"), "serve"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, env=self.env, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )
        key = self.settings.get("api_key")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
        wait_until(self._answers)
        return self

    def stop(self, how=signal.SIGTERM):
        """Signals the main process alone, and returns its exit code."""
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.client.close()

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.client.get("/health").is_success

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # whatever a crash test left behind


class _PortalTransport(httpx.BaseTransport):
    """Lets a synchronous client call an app that runs on the portal's event loop."""

    def __init__(self, app, portal):
        self.transport = httpx.ASGITransport(app)
        self.portal = portal

    def handle_request(self, request):
        request.read()
        response = self.portal.call(self.transport.handle_async_request, request)
        body = self.portal.call(response.aread)
        return httpx.Response(response.status_code, headers=response.headers, content=body)


def in_process_client(**settings):
    from polylogit_service.app import create_app
    from polylogit_service.settings import Settings

    return client_of(create_app(Settings(**settings)))


@contextmanager
def client_of(app):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(app.router.lifespan_context(app)),
        httpx.Client(transport=_PortalTransport(app, portal), base_url="http://localhost") as client,
    ):
        yield client

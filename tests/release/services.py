"""A service that some command starts, for as long as a `with` block lasts."""

from contextlib import contextmanager, suppress

import httpx
import psutil

from tests.servers import wait_until


@contextmanager
def answering(command, port, **options):
    """Gives the command's process and the URL. Afterwards nothing that it started is left."""
    url = f"http://127.0.0.1:{port}"

    def answers():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/ready", trust_env=False).is_success

    with psutil.Popen(command, **options) as process:
        try:
            wait_until(answers)
            yield process, url
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in [*process.children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()

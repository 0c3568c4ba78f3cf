"""Whether a Dask cluster runs this server's code. Tasks name functions, so other code gives other results."""

import hashlib
from importlib.resources import files
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from polylogit_service.errors import StoreUnavailable


def _source_digest() -> str:
    """Of polylogit's own code, since two checkouts can share a version number."""
    digest = hashlib.sha256()
    for package in ("polylogit", "polylogit_service"):
        for path in sorted(Path(str(files(package))).rglob("*.py")):
            digest.update(path.read_text("utf-8").encode())
    return digest.hexdigest()


SOURCE_DIGEST = _source_digest()
# Nodes are asked for it by name, because a message that a worker cannot unpickle ends that worker.
_QUESTION = (resolve_name, f"{__name__}:SOURCE_DIGEST")
_ABSENT = (ImportError, AttributeError)


class Installations:
    """Checks the scheduler, and each worker once."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._checked: set[str] = set()
        try:
            answer = client.run_on_scheduler(*_QUESTION)
        except _ABSENT as error:
            answer = error
        _check("scheduler", answer)
        self.check_new_workers()

    def check_new_workers(self) -> None:
        if new := list(self._client.nthreads().keys() - self._checked):
            for address, answer in self._client.run(*_QUESTION, workers=new, on_error="return").items():
                if isinstance(answer, (str, *_ABSENT)):  # else it has just left
                    _check(f"worker at {address}", answer)
                    self._checked.add(address)


def _check(node: str, answer: object) -> None:
    if answer != SOURCE_DIGEST:
        fault = "runs another version of polylogit" if isinstance(answer, str) else "lacks this polylogit"
        raise StoreUnavailable(
            "cluster_mismatch",
            f"The Dask {node} {fault}; install the server's version, with the dask extra, "
            "on the scheduler and on every worker, and restart them.",
        )

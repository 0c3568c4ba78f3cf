"""Names that point at models: one small blob each, holding the model's ID."""

import re

from polylogit.errors import InvalidInput, quote
from polylogit_service.store.blobs import Blobs, overlapped
from polylogit_service.store.ids import is_id

_ALIAS = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


class Aliases:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs

    def get(self, name: str) -> str | None:
        content = self._blobs.read(_key(name)) if _is_alias(name) else None
        return None if content is None else content.decode(errors="replace").strip()

    def set(self, name: str, model_id: str) -> None:
        self._blobs.write(_key(name), model_id.encode())

    def set_default(self, name: str, model_id: str) -> str:
        """Create the alias unless it exists, and return its model's ID."""
        self._blobs.write_once(_key(name), model_id.encode())
        return self.get(name) or model_id

    def delete(self, name: str) -> None:
        self._blobs.delete(_key(name))

    def all(self) -> dict[str, str]:
        names = sorted(name.replace("!", "") for name in self._blobs.names("aliases"))
        targets = overlapped(self.get, names)
        return {name: target for name, target in zip(names, targets, strict=True) if target is not None}


def _is_alias(name: str) -> bool:
    return _ALIAS.fullmatch(name) is not None and not is_id(name.lower())


def check_alias(name: str) -> None:
    if not _is_alias(name):
        raise InvalidInput(
            "invalid_alias",
            f"{quote(name)} cannot be an alias; use up to 64 letters, digits, dots, dashes and underscores "
            "that start with a letter or digit and do not look like a model ID.",
        )


def _key(name: str) -> str:
    check_alias(name)
    # Capitals are marked, or `Churn` would overwrite `churn` on a disk that ignores case.
    return "aliases/" + re.sub("(?=[A-Z])", "!", name)

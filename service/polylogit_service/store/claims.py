"""Keeps one process from deleting a model while another gives it an alias.

Each announces what it is about to do and then looks for the other's announcement. Whatever the order,
at least one of them sees the other and gives way, and no lock has to be waited for.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from polylogit_service.errors import Conflict, StoreFull, StoreUnavailable
from polylogit_service.store.blobs import Blobs
from polylogit_service.store.ids import age, is_id, new_id

CLAIMS = "claims"
_ABANDONED_AFTER = 60.0  # seconds; an older claim was left by a crash


@contextmanager
def claim(blobs: Blobs, model_id: str, purpose: Literal["aliased", "deleted"]) -> Iterator[None]:
    rival = "deleted" if purpose == "aliased" else "aliased"
    key = f"{CLAIMS}/{new_id()}.{model_id}.{purpose}"
    with suppress(StoreFull):  # deleting is the cure for a full store, which takes no alias either
        blobs.write(key, b"")
    try:
        for name in blobs.names(CLAIMS):
            if name.endswith(f".{model_id}.{rival}") and not is_abandoned(name):
                raise Conflict("model_busy", f"Model {model_id} is being {rival} just now; try again.")
        yield
    finally:
        with suppress(StoreUnavailable):  # the claim expires by itself
            blobs.delete(key)


def is_abandoned(name: str) -> bool:
    """Whether a short-lived blob, whose name starts with an ID, has outlived its writer."""
    stamp = name.partition(".")[0]
    return is_id(stamp) and age(stamp) > _ABANDONED_AFTER

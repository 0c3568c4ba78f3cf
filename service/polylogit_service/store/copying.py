"""Moving or backing up a store, which may be in use meanwhile."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from polylogit_service.errors import DamagedModel, NotFound
from polylogit_service.store import model_file
from polylogit_service.store.blobs import overlapped
from polylogit_service.store.store import Store
from polylogit_service.store.stored_models import StoredModels, model_key


@dataclass(frozen=True)
class Copied:
    models: int
    already_there: int
    aliases: int
    damaged: tuple[str, ...]  # IDs of the models that were left behind, with their aliases


def copy_store(source: Store, destination: Store) -> Copied:
    """Add the source's models and aliases to the destination. Nothing is deleted; jobs are not copied."""
    source.ping()
    aliases = source.aliases()  # read first and written last, so that none arrives before its model
    ids = list(StoredModels(source.blobs).ids())
    results = overlapped(partial(_copy_model, source, destination), ids)
    n_aliases = 0
    for alias, model_id in aliases.items():
        with suppress(NotFound, DamagedModel):
            destination.set_alias(alias, model_id)
            n_aliases += 1
    damaged = tuple(model_id for model_id, result in zip(ids, results, strict=True) if result == "damaged")
    return Copied(results.count("copied"), results.count("same"), n_aliases, damaged)


def _copy_model(
    source: Store, destination: Store, model_id: str
) -> Literal["copied", "same", "damaged", "deleted"]:
    key = model_key(model_id)
    file = source.blobs.read(key)
    if file is None:
        return "deleted"
    try:
        model_file.decode(model_id, file)
    except DamagedModel:  # it must not overwrite a sound backup
        return "damaged"
    if destination.blobs.read(key) == file:
        return "same"
    destination.blobs.write(key, file)
    return "copied"

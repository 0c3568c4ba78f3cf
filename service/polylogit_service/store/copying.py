"""Moving or backing up a store, which may be in use meanwhile."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from polylogit.errors import DamagedModel
from polylogit_service.errors import NotFound
from polylogit_service.store.blobs import overlapped
from polylogit_service.store.store import Store
from polylogit_service.store.stored_models import StoredModels, decode, model_key


@dataclass(frozen=True)
class Copied:
    models: int
    already_there: int
    aliases: int  # those that now name the same model in both stores
    damaged: tuple[str, ...]  # IDs of the models that were left behind, with their aliases
    aliases_moved: tuple[str, ...] = ()
    aliases_left: tuple[str, ...] = ()  # they name another model in the destination


def copy_store(
    source: Store, destination: Store, names: Sequence[str] = (), *, move_aliases: bool = False
) -> Copied:
    """Add the source's models and aliases, or only those with these `names`, to the destination.

    Nothing is deleted, and jobs are not copied.
    """
    aliases = source.aliases()  # read first and written last, so that none arrives before its model
    if names:
        chosen = {name: source.load(name).model_id for name in names}
        aliases = {name: model_id for name, model_id in chosen.items() if name != model_id}
        ids = sorted(set(chosen.values()))
    else:
        ids = list(StoredModels(source.blobs).ids())
    results = overlapped(partial(_copy_model, source, destination), ids)
    settled, differing = [], []
    for alias, model_id in aliases.items():
        with suppress(NotFound, DamagedModel):
            if destination.set_alias(alias, model_id, move=False) != model_id:
                differing.append(alias)
                if not move_aliases:
                    continue
                destination.set_alias(alias, model_id)
            settled.append(alias)
    return Copied(
        models=results.count("copied"),
        already_there=results.count("same"),
        aliases=len(settled),
        damaged=tuple(name for name, result in zip(ids, results, strict=True) if result == "damaged"),
        aliases_moved=tuple(alias for alias in differing if alias in settled),
        aliases_left=tuple(alias for alias in differing if alias not in settled),
    )


def _copy_model(
    source: Store, destination: Store, model_id: str
) -> Literal["copied", "same", "damaged", "deleted"]:
    key = model_key(model_id)
    file = source.blobs.read(key)
    if file is None:
        return "deleted"
    try:
        decode(model_id, file)
    except DamagedModel:  # it must not overwrite a sound backup
        return "damaged"
    if destination.blobs.read(key) == file:
        return "same"
    destination.blobs.write(key, file)
    return "copied"

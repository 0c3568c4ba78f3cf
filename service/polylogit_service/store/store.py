"""The store as the rest of the service sees it, with the rules that tie aliases to models."""

from pathlib import Path

from polylogit.errors import InvalidInput, listing, quote
from polylogit.model import Model
from polylogit_service.errors import Conflict, NotFound, missing_extra
from polylogit_service.store.aliases import Aliases
from polylogit_service.store.blobs import PARTIAL, Blobs
from polylogit_service.store.cache import ModelCache
from polylogit_service.store.claims import CLAIMS, claim, is_abandoned
from polylogit_service.store.disk import DiskBlobs
from polylogit_service.store.ids import is_id
from polylogit_service.store.job_records import JobRecords
from polylogit_service.store.stored_models import ModelListing, StoredModel, StoredModels, no_model

DEFAULT_CACHE_BYTES = 256 * 2**20


class Store:
    """A `name` is a model's ID or an alias. Methods block, except `resolve`; any thread may call them."""

    def __init__(self, blobs: Blobs, cache_bytes: int = DEFAULT_CACHE_BYTES) -> None:
        self.blobs = blobs
        self.jobs = JobRecords(blobs)
        self._models = StoredModels(blobs)
        self._aliases = Aliases(blobs)
        self._cache = ModelCache(self.load, cache_bytes)

    async def resolve(self, name: str) -> StoredModel:
        """`load` for an event loop: from memory where it can, and then under a second behind the store."""
        return await self._cache.get(name)

    def load(self, name: str) -> StoredModel:
        if is_id(name):
            known = self._cache.peek(name)
            return known if known and self._models.exists(name) else self._models.load(name)
        model_id = self._aliases.get(name)
        while model_id is not None and is_id(model_id):
            try:
                return self.load(model_id)
            except NotFound:  # between the two reads, the alias may have moved on and its old model gone
                missing, model_id = model_id, self._aliases.get(name)
                if model_id == missing:
                    break
        raise no_model(name)

    def save(self, model: Model) -> StoredModel:
        """Returns once the model is durable."""
        return self._models.save(model)

    def page(self, limit: int, cursor: str | None = None) -> ModelListing:
        """Up to `limit` models, newest first."""
        return self._models.page(limit, cursor)

    def delete(self, name: str) -> None:
        model_id = self._aliases.get(name) or name
        if not self._models.exists(model_id):
            raise no_model(name)
        with claim(self.blobs, model_id, "deleted"):
            if users := [alias for alias, target in self.aliases().items() if target == model_id]:
                raise Conflict(
                    "model_in_use",
                    f"Model {model_id} has the alias {listing(users)}; move or delete the alias first.",
                )
            self._models.delete(model_id)
        self._cache.forget(model_id)

    def aliases(self) -> dict[str, str]:
        """Each alias and its model's ID, by name."""
        return self._aliases.all()

    def set_alias(self, alias: str, name: str, *, move: bool = True) -> str:
        """Point the alias at the model that `name` stands for now, and return the ID that the alias has.

        Without `move`, an alias that exists stays as it is.
        """
        model_id = self.load(name).model_id  # loaded, so that a damaged model is never promoted
        with claim(self.blobs, model_id, "aliased"):
            if not self._models.exists(model_id):
                raise no_model(name)
            if move:
                self._aliases.set(alias, model_id)
            else:
                model_id = self._aliases.set_default(alias, model_id)
        self._cache.forget(alias)
        return model_id

    def delete_alias(self, alias: str) -> None:
        if self._aliases.get(alias) is None:
            raise NotFound(
                "alias_not_found", f"There is no alias {quote(alias)}; list the aliases to see them."
            )
        self._aliases.delete(alias)
        self._cache.forget(alias)

    def ping(self) -> None:
        """Raises StoreUnavailable unless the store can be reached."""
        self.blobs.ping()

    def sweep(self) -> None:
        """Remove what crashed processes left behind."""
        for folder in (PARTIAL, CLAIMS):
            for name in filter(is_abandoned, self.blobs.names(folder)):
                self.blobs.delete(f"{folder}/{name}")


def open_store(location: str, *, cache_bytes: int = DEFAULT_CACHE_BYTES, create: bool = True) -> Store:
    """The store in a folder or at `s3://bucket/prefix`. `create` makes the folder, never a bucket."""
    if location.startswith("s3://"):
        try:
            from polylogit_service.store.s3 import S3Blobs
        except ImportError as error:
            raise missing_extra("s3", "A store in S3") from error
        return Store(S3Blobs(location), cache_bytes)
    if "://" in location:
        raise InvalidInput(
            "invalid_store", f"A store is a folder or s3://bucket/prefix, not {quote(location)}."
        )
    return Store(DiskBlobs(Path(location).expanduser(), create=create), cache_bytes)

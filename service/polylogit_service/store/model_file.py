"""A model's file: a joblib dump of built-in types, followed by the SHA-256 digest of that dump."""

import hashlib
import io
import pickle
from dataclasses import dataclass
from datetime import datetime
from typing import NoReturn

from polylogit.errors import PolylogitError
from polylogit.model import Model
from polylogit_service.errors import DamagedModel
from polylogit_service.store import format1

FORMAT = 1
_DIGEST_BYTES = 32


@dataclass(frozen=True)
class StoredModel:
    model_id: str
    created_at: datetime
    model: Model
    file_bytes: int


class _PlainValues(pickle.Unpickler):
    """Stops at the first name of a class or function, unimported. Without one, a pickle can run nothing."""

    def __init__(self, model_id: str, dump: bytes) -> None:
        super().__init__(io.BytesIO(dump))
        self._model_id = model_id

    def find_class(self, module: str, name: str) -> NoReturn:
        raise _damaged(self._model_id, "it holds more than plain values, so it was not loaded")


def encode(model: Model, created_at: datetime) -> bytes:
    import joblib

    content = {"format": FORMAT, "created_at": created_at.isoformat(), "model": format1.MODEL.dump(model)}
    buffer = io.BytesIO()
    joblib.dump(content, buffer, protocol=4)
    dump = buffer.getvalue()
    return dump + hashlib.sha256(dump).digest()


def decode(model_id: str, file: bytes) -> StoredModel:
    dump, digest = file[:-_DIGEST_BYTES], file[-_DIGEST_BYTES:]
    if hashlib.sha256(dump).digest() != digest:
        raise _damaged(model_id, "its checksum does not match")
    try:
        content = _PlainValues(model_id, dump).load()
        if content["format"] > FORMAT:
            raise DamagedModel(
                "newer_format",
                f"Model {model_id} is stored in format {content['format']}; upgrade polylogit to use it.",
            )
        created_at = datetime.fromisoformat(content["created_at"])
        return StoredModel(model_id, created_at, format1.MODEL.load(content["model"]), len(file))
    except DamagedModel:
        raise
    except (
        pickle.UnpicklingError,
        PolylogitError,
        AttributeError,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise _damaged(model_id, "it does not describe a model") from error


def _damaged(model_id: str, reason: str) -> DamagedModel:
    return DamagedModel(
        "damaged_model",
        f"The file of model {model_id} is damaged ({reason}); restore it from a backup or train again.",
    )

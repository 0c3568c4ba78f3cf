"""A model's file: a joblib dump of built-in types, followed by the SHA-256 digest of that dump."""

import hashlib
import io
import pickle
import pickletools
from dataclasses import dataclass
from datetime import datetime

from polylogit.errors import PolylogitError
from polylogit.model import Model
from polylogit_service.errors import DamagedModel
from polylogit_service.store import format1

FORMAT = 1
_DIGEST_BYTES = 32

# All that protocol 4 needs for plain values. None of these can name, build or call anything.
_PLAIN_OPCODES = frozenset(
    {"PROTO", "FRAME", "STOP", "MARK", "MEMOIZE", "BINGET", "LONG_BINGET"}
    | {"NONE", "NEWTRUE", "NEWFALSE", "BININT", "BININT1", "BININT2", "LONG1", "LONG4", "BINFLOAT"}
    | {
        "SHORT_BINUNICODE",
        "BINUNICODE",
        "EMPTY_LIST",
        "APPEND",
        "APPENDS",
        "EMPTY_DICT",
        "SETITEM",
        "SETITEMS",
    }
)


@dataclass(frozen=True)
class StoredModel:
    model_id: str
    created_at: datetime
    model: Model
    file_bytes: int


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
        if any(opcode.name not in _PLAIN_OPCODES for opcode, _, _ in pickletools.genops(dump)):
            raise _damaged(model_id, "it holds more than plain values, so it was not loaded")
        content = pickle.loads(dump)  # what joblib.load would give, without its import or its pure Python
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

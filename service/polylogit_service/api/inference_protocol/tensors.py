"""The Open Inference Protocol's tensors, as JSON cells or as little-endian bytes."""

import math
import struct
from collections.abc import Iterator, Sequence
from itertools import chain
from string import digits
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polylogit.errors import InvalidInput, quote
from polylogit_service.api.inference_protocol.messages import Datatype, InputTensor

_DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(np.uint8),
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)},
}
_JSON_TYPES: dict[str, list[type]] = {
    "BOOL": [bool],
    "BYTES": [str],
    "FP": [int, float],
    "INT": [int],
    "UINT": [int],
}
_PREFIX = 4  # each element of a BYTES tensor follows its length
_length_at = struct.Struct("<I").unpack_from


def decode(tensors: Sequence[InputTensor], binary: memoryview) -> Iterator[NDArray[Any]]:
    """Each tensor's cells, of shape (rows, columns). `binary` holds the binary tensors one after another."""
    sizes = [tensor.parameters.binary_data_size if tensor.parameters else None for tensor in tensors]
    if (declared := sum(filter(None, sizes))) != len(binary):
        raise InvalidInput(
            "invalid_tensor",
            f"The inputs declare {declared:,} bytes of binary data but {len(binary):,} follow the JSON; "
            "check binary_data_size and Inference-Header-Content-Length.",
        )
    for tensor, size in zip(tensors, sizes, strict=True):
        if size is None and tensor.data is not None:
            cells = _from_json(tensor, tensor.data)
        elif size is not None and tensor.data is None:
            cells, binary = _from_bytes(tensor, binary[:size]), binary[size:]
        else:
            raise _invalid(tensor, "needs either data or binary_data_size; give exactly one")
        if len(cells) != math.prod(tensor.shape):
            raise _invalid(tensor, f"has {len(cells):,} cells but the shape {tensor.shape}; make them agree")
        yield cells.reshape(tensor.shape[0], -1)


def encode(cells: NDArray[Any], datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return cells.astype(_DTYPES[datatype], copy=False).tobytes()
    texts = cells.tolist()
    elements = {text: len(raw := text.encode()).to_bytes(_PREFIX, "little") + raw for text in set(texts)}
    return b"".join(map(elements.__getitem__, texts))


def _from_json(tensor: InputTensor, cells: list[Any]) -> NDArray[Any]:
    types = set(map(type, cells))
    if types == {list}:
        if set(map(len, cells)) != {math.prod(tensor.shape[1:])}:
            raise _invalid(tensor, f"has a row that does not fit the shape {tensor.shape}; make them agree")
        cells = list(chain.from_iterable(cells))
        types = set(map(type, cells))
    kind = tensor.datatype.rstrip(digits)
    if types.difference(_JSON_TYPES[kind], [NoneType]):
        raise _invalid(tensor, f"has a cell that is not {tensor.datatype}; correct it or the datatype")
    try:
        return np.array(cells, dtype=np.float64 if kind == "FP" else object)
    except OverflowError:
        raise _invalid(tensor, "has a number too large for FP64; correct it") from None


def _from_bytes(tensor: InputTensor, raw: memoryview) -> NDArray[Any]:
    if tensor.datatype == "BYTES":
        return np.array(_texts(tensor, bytes(raw)), dtype=object)
    dtype = _DTYPES[tensor.datatype]
    if len(raw) % dtype.itemsize:
        raise _invalid(tensor, f"ends in the middle of a {tensor.datatype} cell; check binary_data_size")
    cells = np.frombuffer(raw, dtype)
    if dtype.kind == "f":
        with np.errstate(invalid="ignore"):  # adding makes a signalling NaN quiet, and so merely missing
            cells = np.add(cells, 0.0, dtype=np.float64)
    return cells.astype(bool) if tensor.datatype == "BOOL" else cells


def _texts(tensor: InputTensor, raw: bytes) -> list[str]:
    texts, end, size = [], 0, len(raw)
    try:
        while end + _PREFIX <= size:
            start = end + _PREFIX
            end = start + _length_at(raw, end)[0]
            texts.append(raw[start:end].decode())
    except UnicodeDecodeError:
        if end <= size:
            raise _invalid(tensor, "has a cell that is not UTF-8; encode text as UTF-8") from None
    if end != size:
        raise _invalid(tensor, "ends in the middle of a BYTES cell; check binary_data_size")
    return texts


def _invalid(tensor: InputTensor, fault: str) -> InvalidInput:
    return InvalidInput("invalid_tensor", f"Input {quote(tensor.name)} {fault}.")

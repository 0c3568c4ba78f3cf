"""The array types that the core passes around, and the size of the pieces that it works on."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

_CHUNK_CELLS = 2**16  # half a megabyte of float64, which stays in a core's cache
_MIN_CHUNK_ROWS = 256


def chunks(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of rows for which `width` values each fit in the cache."""
    step = max(_CHUNK_CELLS // max(width, 1), _MIN_CHUNK_ROWS)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))

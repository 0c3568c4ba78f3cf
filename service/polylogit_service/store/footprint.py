"""The memory that an object holds, with all that it refers to."""

import gc
import sys
from functools import cache, cached_property
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

_ALIGNMENT = 16  # of every block that Python or malloc hands out
_POINTER = 8


class Footprint:
    """A model builds tables when it is first used, so `refresh` measures again if any dict has grown."""

    def __init__(self, root: object) -> None:
        self._root = root
        self._measure()

    def refresh(self) -> bool:
        """Whether there was anything new to measure."""
        if grown := sum(map(len, self._dicts)) != self._n_entries:
            self._measure()
        return grown

    def _measure(self) -> None:
        dicts: list[dict[Any, Any]] = []
        n_entries = size = 0
        seen, pending = {}, [self._root]
        while pending:
            item = pending.pop()
            if id(item) in seen or isinstance(item, type | ModuleType):
                continue
            seen[id(item)] = item  # held, so that its ID is not used again meanwhile
            if isinstance(item, dict):
                dicts.append(item)
                n_entries += len(item)
            parts = _parts(item)
            pending += parts
            size += -(-sys.getsizeof(item) // _ALIGNMENT) * _ALIGNMENT
            if type(item).__dictoffset__:  # attributes kept beside the object, which getsizeof leaves out
                size += _POINTER * (len(parts) + 4)
        self.bytes, self._dicts, self._n_entries = size, dicts, n_entries


def _parts(item: Any) -> list[Any]:
    if isinstance(item, np.ndarray):  # the collector sees neither a view's base nor an array's objects
        return [item.base, *(item.flat if item.dtype == object else ())]
    if isinstance(item, FunctionType):  # not its globals, which are the program's
        return [item.__closure__]
    if isinstance(item, dict):  # nor does it see keys that are text
        return [*item.copy(), *gc.get_referents(item)]
    return [vars(item)] if _caches(item.__class__) else gc.get_referents(item)


@cache
def _caches(kind: type) -> bool:
    return any(isinstance(value, cached_property) for base in kind.__mro__ for value in vars(base).values())

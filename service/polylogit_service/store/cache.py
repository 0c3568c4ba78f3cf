"""Loaded models by ID or alias: bounded in size, and never much behind the store while it answers."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic
from typing import NamedTuple

from polylogit_service.errors import StoreUnavailable
from polylogit_service.store.model_file import StoredModel

# In seconds. A name in steady use is checked again in the background before it runs out, so nobody waits.
_RECHECK_AFTER = 0.4
_TRUSTED_FOR = 0.8
_PATIENCE = 1.0  # a store that takes longer than this over a check counts as away
_TRUSTED_WHILE_AWAY = _TRUSTED_FOR + _PATIENCE  # outlasts the wait for the next check

_MEMORY_PER_FILE_BYTE = 12  # an estimate, with room for what a model builds at its first prediction


class _Entry(NamedTuple):
    stored: StoredModel
    checked_at: float
    trusted_for: float = _TRUSTED_FOR


class _Lookup(NamedTuple):
    result: Future[StoredModel]
    started_at: float


class ModelCache:
    """`look_up(name)` asks the store. It runs in a thread, once at a time for each name."""

    def __init__(self, look_up: Callable[[str], StoredModel], max_bytes: int) -> None:
        self._look_up = look_up
        self._max_bytes = max_bytes
        self._bytes = 0
        # Every check moves its entry to the end, which gives the order of use at no cost to a hit.
        self._entries: dict[str, _Entry] = {}
        self._lookups: dict[str, _Lookup] = {}
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(max_workers=8, thread_name_prefix="model-cache")

    async def get(self, name: str) -> StoredModel:
        entry = self._entries.get(name)
        if entry is None:
            return await _result(self._start(name))
        age = monotonic() - entry.checked_at
        if age < _RECHECK_AFTER:
            return entry.stored
        lookup = self._start(name)
        if age < entry.trusted_for:
            return entry.stored
        try:
            async with asyncio.timeout(lookup.started_at + _PATIENCE - monotonic()):
                return await _result(lookup)
        except (TimeoutError, StoreUnavailable):
            return entry.stored

    def peek(self, model_id: str) -> StoredModel | None:
        """The model if it is in memory, whether or not it still exists."""
        entry = self._entries.get(model_id)
        return entry.stored if entry else None

    def forget(self, name: str) -> None:
        """Drop the name, and disown a lookup that may have read the store before it changed."""
        with self._lock:
            self._lookups.pop(name, None)
            self._remove(name)

    def _start(self, name: str) -> _Lookup:
        with self._lock:
            if name not in self._lookups:
                self._lookups[name] = lookup = _Lookup(Future(), monotonic())
                lookup.result.set_running_or_notify_cancel()  # one caller's leaving must not cancel it
                self._threads.submit(self._run, name, lookup)
            return self._lookups[name]

    def _run(self, name: str, lookup: _Lookup) -> None:
        try:
            stored = self._look_up(name)
        except Exception as error:
            entry = self._entries.get(name) if isinstance(error, StoreUnavailable) else None
            self._settle(
                name, lookup, _Entry(entry.stored, monotonic(), _TRUSTED_WHILE_AWAY) if entry else None
            )
            lookup.result.set_exception(error)
        else:
            self._settle(name, lookup, _Entry(stored, lookup.started_at))
            lookup.result.set_result(stored)

    def _settle(self, name: str, lookup: _Lookup, entry: _Entry | None) -> None:
        with self._lock:
            if self._lookups.get(name) is not lookup:
                return
            del self._lookups[name]
            self._remove(name)
            if entry is None:
                return
            for key in (entry.stored.model_id, name):
                self._remove(key)
                self._entries[key] = entry
                self._bytes += memory_of(entry.stored)
            # The newest model stays even if it alone is too large, or each prediction would load it.
            while (
                self._bytes > self._max_bytes
                and (oldest := next(iter(self._entries))) != entry.stored.model_id
            ):
                self._remove(oldest)

    def _remove(self, name: str) -> None:
        if entry := self._entries.pop(name, None):
            self._bytes -= memory_of(entry.stored)


def memory_of(stored: StoredModel) -> int:
    return stored.file_bytes * _MEMORY_PER_FILE_BYTE


def _result(lookup: _Lookup) -> asyncio.Future[StoredModel]:
    return asyncio.wrap_future(lookup.result)

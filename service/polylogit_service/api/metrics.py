"""Prometheus metrics. Labels come from fixed sets, whatever clients send."""

import os
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_METHODS = frozenset(HTTPMethod.__members__)
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300, 1800)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        # Several workers write to files in this folder, and whichever is asked adds them up.
        is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        if is_shared:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        own = None if is_shared else self._registry
        self._requests = Counter(
            "polylogit_requests", "Requests answered.", ["method", "route", "status"], registry=own
        )
        self._seconds = Histogram(
            "polylogit_request_seconds", "Time to answer.", ["route"], registry=own, buckets=_SECONDS
        )
        self._series: dict[tuple[str, str, int], tuple[Counter, Histogram]] = {}  # labels() is slow

    def record(self, method: str, route: str, status: int, seconds: float) -> None:
        key = (method if method in _METHODS else "other", route, status)
        if (series := self._series.get(key)) is None:
            series = self._series[key] = (self._requests.labels(*key), self._seconds.labels(route))
        series[0].inc()
        series[1].observe(seconds)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

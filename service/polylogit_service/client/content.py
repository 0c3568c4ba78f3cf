"""Rows and options as the content of a request."""

import json
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polylogit.table.columns import Column, Numbers
from polylogit.table.conversion import as_column, as_table


@contextmanager
def content(rows: Any, options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The keywords of an httpx request. A file is streamed as it is; other rows go as JSON."""
    given = {name: _plain(value) for name, value in options.items() if value is not None}
    if rows is None:
        yield {"params": as_fields(given)}
    elif isinstance(rows, str | PathLike):
        media_type = f"text/csv; charset={given.pop('charset')}" if "charset" in given else ""
        with Path(rows).open("rb") as file:
            yield {"files": {"file": ("rows", file, media_type)}, "data": as_fields(given)}
    else:
        table = as_table(rows, given.pop("columns", None))
        lists = list(zip(*map(as_list, table.columns), strict=True))
        if table.omitted:  # an absent key is not a missing value, and only objects can tell the two apart
            given["X"] = [dict(zip(table.names, row, strict=True)) for row in lists]
            for column, row in table.omitted.items():
                del given["X"][row][table.names[column]]
        else:
            given |= {"X": lists, "columns": table.header}
        if "y" in given:
            given["y"] = as_list(as_column(options["y"]))
        # orjson would send infinity as null, and so as a missing value. The service must get to refuse it.
        body = json.dumps(given, separators=(",", ":"))
        yield {"content": body, "headers": {"Content-Type": "application/json"}}


def as_fields(options: Mapping[str, Any]) -> dict[str, list[str]]:
    """Options as form fields: a list is a repeated field, and whatever is not text is JSON."""
    return {
        name: [
            item if isinstance(item, str) else json.dumps(item)
            for item in ((value or [""]) if isinstance(value, list | tuple) else [value])
        ]
        for name, value in options.items()
        if value is not None
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Set):
        return list(map(_plain, value))
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def as_list(column: Column) -> list[Any]:
    if isinstance(column, Numbers):
        return [None if value != value else value for value in column.values.tolist()]
    values = [*column.values, None]
    return [values[code] for code in column.codes.tolist()]

"""Rows in memory as the JSON body of a request."""

import json
from typing import Any

from polylogit.table.columns import Column, Dates, Numbers
from polylogit.table.conversion import as_column, as_table


def json_body(rows: Any, y: Any, given: dict[str, Any]) -> str:
    table = as_table(rows, given.pop("columns", None))
    lists = list(zip(*map(as_list, table.columns), strict=True))
    if table.omitted:  # an absent key is not a missing value, and only objects can tell the two apart
        given["X"] = [dict(zip(table.names, row, strict=True)) for row in lists]
        for column, row in table.omitted.items():
            del given["X"][row][table.names[column]]
    else:
        given |= {"X": lists, "columns": table.header}
    if "y" in given:
        given["y"] = as_list(as_column(y))
    # orjson would send infinity as null, and so as a missing value. The service must get to refuse it.
    return json.dumps(given, separators=(",", ":"))


def as_list(column: Column) -> list[Any]:
    if isinstance(column, Dates):
        column = column.as_cells()
    if isinstance(column, Numbers):
        return [None if value != value else value for value in column.values.tolist()]
    values = [*column.values, None]
    return [values[code] for code in column.codes.tolist()]

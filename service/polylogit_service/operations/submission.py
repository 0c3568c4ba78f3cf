"""What a caller sent, and its one way to a validated request and its rows."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import orjson
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from polylogit.errors import MAX_PLACES, InvalidInput, Place, quote
from polylogit.options import without_effect
from polylogit.table.columns import Table
from polylogit.table.conversion import as_table
from polylogit_service.operations import parameters
from polylogit_service.schemas.base import Request

Schema = TypeVar("Schema", bound=Request)


@dataclass(frozen=True)
class File:
    """A CSV or Parquet file. With no `kind`, its first bytes decide."""

    path: Path
    kind: Literal["csv", "parquet"] | None = None
    charset: str | None = None


Rows: TypeAlias = Table | File | None


@dataclass(slots=True)
class Submission:
    """A JSON body (or the path where a large one waits) or a file, and options as names and text."""

    body: bytes | Path = b""
    file: File | None = None
    parameters: Sequence[tuple[str, str]] = ()

    def fits_in(self, size: int) -> bool:
        return isinstance(self.body, bytes) and len(self.body) <= size

    def parse(self, schema: type[Schema]) -> tuple[Schema, Rows]:
        """The request, with its `X` taken out, and its rows."""
        body = self.body if isinstance(self.body, bytes) else self.body.read_bytes()
        given = _decode(body, schema) if body else {}
        if self.parameters:
            for name, value in parameters.decode(self.parameters).items():
                if name in given:
                    raise parameters.given_twice(name)
                given[name] = value
        request = _validate(given, schema)
        return request, self._take_rows(vars(request))

    def _take_rows(self, fields: dict[str, Any]) -> Rows:
        if fields.get("X") is None:
            if fields.get("columns") is not None:
                raise without_effect("columns", "without X")
            return self.file
        if fields["header"] is not None:
            raise without_effect("header", "on rows in JSON")
        rows, fields["X"] = fields["X"], None
        return as_table(rows, fields["columns"])


def _decode(body: bytes, schema: type[Request]) -> dict[str, Any]:
    """orjson is several times faster, but it refuses NaN and 1e999 and lets a repeated key win."""
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        document = _decode_slowly(body)
    if not isinstance(document, dict):
        raise InvalidInput("invalid_json", 'The body must be a JSON object; put the rows under "X".')
    for name in document.keys() & _option_names(schema):
        if body.count(b'"%s"' % name.encode()) > 1:
            _decode_slowly(body)  # raises if it really is a repeat, and not a column's name
            break
    return document


def _decode_slowly(body: bytes) -> Any:
    try:
        return json.loads(body, object_pairs_hook=_without_repeats)
    except InvalidInput:
        raise
    except json.JSONDecodeError as error:
        where = f" at line {error.lineno}, column {error.colno}"
    except (ValueError, RecursionError):
        where = ""
    raise InvalidInput(
        "invalid_json",
        f"The body is not valid JSON{where}; correct it, or send a CSV file with Content-Type: text/csv.",
    )


@cache
def _option_names(schema: type[Request]) -> set[str]:
    return schema.model_fields.keys() - parameters.BODY_ONLY


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise parameters.given_twice(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return mapping


def _validate(given: dict[str, Any], schema: type[Schema]) -> Schema:
    known = schema.__pydantic_fields__
    if not given.keys() <= known.keys():
        name = next(name for name in given if name not in known)
        closest = get_close_matches(name[:40], known, 1, 0.7)
        remedy = f"did you mean {closest[0]}?" if closest else f"it takes {', '.join(sorted(known))}."
        place = Place(quote(name), "Unknown option")
        raise InvalidInput("unknown_option", f"This route has no option {quote(name)}; {remedy}", [place])
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        details = error.errors(include_url=False, include_context=False, include_input=False)
        places = [Place(_location(detail), detail["msg"]) for detail in details[:MAX_PLACES]]
        code = "invalid_cell" if details[0]["loc"][:1] in [("X",), ("y",)] else "invalid_option"
        first = places[0]
        remedy = "add it" if details[0]["type"] == "missing" else "correct it"
        raise InvalidInput(code, f"{first.location}: {first.message}; {remedy}.", places) from None


def _location(detail: ErrorDetails) -> str:
    """Such as `X[2]['Age'] (row 3)`."""
    name, *steps = detail["loc"] or ["body"]
    if name == "X":
        del steps[:1]  # says whether the rows are lists or objects
    path = str(name) + "".join(f"[{quote(step)}]" for step in steps)
    return f"{path} (row {int(steps[0]) + 1})" if name in parameters.BODY_ONLY and steps else path

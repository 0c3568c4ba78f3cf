"""The columns that `predict --keep` copies from its input."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from polylogit.table.cells import Cell
from polylogit_service.client.json_rows import as_list
from polylogit_service.settings import Settings
from polylogit_service.uploads import read_file


def read_columns(
    path: Path, names: Sequence[str], charset: str | None, header: str | None, sheet: str | None
) -> dict[str, list[Cell | None]]:
    """The named columns of a file as they are written there: 007 and NA stay."""
    table = read_file(
        path,
        charset=charset,
        header=None if header is None else TypeAdapter(bool).validate_python(header),
        sheet=sheet,
        text_columns=names,
        verbatim=True,
        max_unpacked_bytes=Settings().max_unpacked_bytes,
    ).table
    return {table.names[index]: as_list(table.columns[index]) for index in table.find(names, "--keep")}

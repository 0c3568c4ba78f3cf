"""The two Excel formats that change what a number says, which calamine does not report.

A cell that shows 83.7% holds 0.837, and one that shows 02134 may hold 2134. Both are read as they are shown,
which is how Excel saves them in a CSV file.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import TypeAlias
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from polylogit_service.uploads.archives import CHUNK_BYTES

Spelling: TypeAlias = Callable[[float], str]

_BUILT_IN = {"9": "0%", "10": "0.00%"}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_MAX_PART_BYTES = 2**24


def formats_of(archive: ZipFile, sheet: str) -> dict[int, dict[int, Spelling]]:
    """The format of each such cell, by its row and its column, both counted from 0."""
    styles = _styles(archive)
    if not styles:
        return {}
    cell = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"(?: t="n")? s="(%s)"[^/>]*>' % b"|".join(styles))
    formats: dict[int, dict[int, Spelling]] = {}
    with archive.open(_part_of(archive, sheet)) as part:
        tail = b""
        while chunk := part.read(CHUNK_BYTES):
            for letters, row, style in cell.findall(tail + chunk):
                formats.setdefault(int(row) - 1, {})[column_number(letters) - 1] = styles[style]
            tail = chunk[-64:]
    return formats


def spelt(number: float) -> str:
    """With every digit, and so that it can be read in one way only: 1.234 could be taken for thousands."""
    text = str(int(number)) if number.is_integer() else repr(number)
    return text + "0" * (text[-4:-3] == "." and "e" not in text)


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _styles(archive: ZipFile) -> dict[bytes, Spelling]:
    if (
        "xl/styles.xml" not in archive.namelist()
        or archive.getinfo("xl/styles.xml").file_size > _MAX_PART_BYTES
    ):
        return {}
    root = fromstring(archive.read("xl/styles.xml"))
    codes = _BUILT_IN | {
        each.get("numFmtId", ""): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/{*}numFmt")
    }
    found = (_format(codes.get(style.get("numFmtId", ""), "")) for style in root.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % index: shown for index, shown in enumerate(found) if shown}


def _format(code: str) -> Spelling | None:
    if "%" in _LITERALS.sub("", code):
        return _as_percentage
    return partial(_padded, len(code)) if re.fullmatch("0{3,15}", code) else None


def _as_percentage(number: float) -> str:
    return f"{spelt(float(Decimal(repr(number)).scaleb(2)))}%"


def _padded(width: int, number: float) -> str:
    return f"{int(number):0{width}}" if number.is_integer() else spelt(number)


def _part_of(archive: ZipFile, sheet: str) -> str:
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    attributes = next(each.attrib for each in sheets if each.get("name") == sheet)
    relation = next(value for name, value in attributes.items() if name.endswith("}id"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.get("Target", "") for link in links if link.get("Id") == relation)
    return target[1:] if target.startswith("/") else f"xl/{target}"

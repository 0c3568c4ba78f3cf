"""Parquet files written by pyarrow, pandas and polars."""

import random
import tracemalloc
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from polylogit.errors import InvalidInput, LimitExceeded
from polylogit_service.uploads import parquet_file, read_file
from tests.tables import rows_of


@pytest.fixture
def write(tmp_path):
    def write(columns, **options):
        pq.write_table(pa.table(columns), path := tmp_path / "y=1 [*].bin", **options)
        return path

    return write


@pytest.mark.parametrize(
    ("array", "first"),
    [
        (pa.array([1.5, None], pa.float32()), 1.5),
        (pa.array([1.5, float("nan")]), 1.5),
        (pa.array([-128, None], pa.int8()), -128.0),
        (pa.array([2**64 - 1, None], pa.uint64()), 2**64 - 1),
        (pa.array([Decimal("1.25"), None]), 1.25),
        (pa.array([True, None]), True),
        (pa.array(["01", None]), "01"),
        (pa.array(["red", None]).dictionary_encode(), "red"),
        (pa.array([date(2025, 1, 2), None]), 20090.0),
        (pa.array([86_400_000 * 3 // 2, None], pa.timestamp("ms", "Asia/Tokyo")), 1.5),
        (pa.array([90, None], pa.duration("s")), 90.0),
        (pa.array([1_500_000_000, None], pa.duration("ns")), 1.5),
        (pa.array([None, None]), None),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_types(write, array, first):
    table = read_file(write({"a": array})).table
    assert rows_of(table) == [(first,), (None,)]
    assert type(rows_of(table)[0][0]) is type(first)
    assert not table.textual


def test_names_are_kept_as_written(write):
    names = ['a"); DROP TABLE t; --', "A", "a", "file_row_number", "c0", "x.y"]
    table = read_file(write({name: [index + 10] for index, name in enumerate(names)})).table
    assert (table.header, rows_of(table)) == (names, [(10, 11, 12, 13, 14, 15)])


def test_other_writers(tmp_path):
    pd.DataFrame({"a": [1, 2, 3]}, index=[7, 3, 5]).to_parquet(tmp_path / "pandas")
    pl.DataFrame({"a": [1, 2], "b": ["u", "v"]}).write_parquet(tmp_path / "polars")
    assert read_file(tmp_path / "pandas").table.header == ["a", ""]
    assert rows_of(read_file(tmp_path / "polars").table) == [(1, "u"), (2, "v")]


def test_blocks_need_not_match_row_groups(write, monkeypatch):
    monkeypatch.setattr(parquet_file, "BLOCK_CELLS", 26)
    rows = [(index, f"level {index % 7}") for index in range(100)]
    path = write(dict(zip("ab", zip(*rows, strict=True), strict=True)), row_group_size=30)
    assert rows_of(read_file(path).table) == rows


@pytest.mark.parametrize(
    "column",
    [
        pa.array(np.zeros(2_000_000, np.int8)),
        pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int8), ["x" * 1_000_000]),
    ],
    ids=["runs", "dictionary"],
)
def test_small_file_that_unpacks_hugely_is_refused_first(write, column):
    path = write({"a": column}, compression="zstd")
    assert path.stat().st_size < 20_000
    tracemalloc.start()
    try:
        with pytest.raises(LimitExceeded, match="unpacks to"):
            read_file(path, max_unpacked_bytes=10_000_000)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_empty_file_and_header_option(write):
    with pytest.raises(InvalidInput, match="no data rows"):
        read_file(write({"a": pa.array([], pa.int8())}))
    with pytest.raises(InvalidInput, match="header has no effect"):
        read_file(write({"a": [1]}), header=True)


def test_damage_is_a_clear_error_and_harms_no_later_read(write):
    path = write({"a": [1.5, 2.5, None], "b": ["u", "v", "u"]})
    whole = path.read_bytes()
    for content in (b"", b"PAR1", b"a,b\n1,2\n3,4\n", whole[:-20]):
        path.write_bytes(content)
        with pytest.raises(InvalidInput, match="not Parquet"):
            read_file(path, kind="parquet")
    chance, refused = random.Random(0), 0
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[chance.randrange(4, len(whole))] = chance.randrange(256)
        path.write_bytes(damaged)
        try:
            assert len(read_file(path).table) == 3
        except InvalidInput:
            refused += 1
    assert refused
    path.write_bytes(whole)
    assert rows_of(read_file(path).table) == [(1.5, "u"), (2.5, "v"), (None, "u")]

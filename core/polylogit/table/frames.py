"""The data frames of pandas, polars and Arrow, taken apart by their own methods. None is a dependency."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polylogit.arrays import Ints
from polylogit.errors import InvalidInput


@dataclass(frozen=True)
class Frame:
    names: list[Any]
    series: Sequence[Any]
    n_rows: int
    categorical: frozenset[int]
    index: frozenset[int] = frozenset()
    rows: Sequence[list[Any]] = ()  # in place of `series`, where that is quicker and loses no type


@dataclass(frozen=True)
class DictionaryEncoded:
    """Row i holds `distinct[codes[i]]`, or nothing where its code is -1."""

    codes: Ints
    distinct: list[Any]


def as_frame(rows: Any, few_rows: int = 0) -> Frame | None:
    if _is(rows, "polars", "LazyFrame"):
        rows = rows.collect()
    if _is(rows, "pyarrow", "RecordBatchReader"):
        rows = rows.read_all()
    if _is(rows, "pyarrow", "Table") or _is(rows, "pyarrow", "RecordBatch"):
        names = rows.column_names
        coded = _places([hasattr(kind, "index_type") for kind in rows.schema.types])
        return Frame(names, rows.columns, len(rows), coded, stored_index(names, rows.schema.pandas_metadata))
    if not hasattr(rows, "columns"):
        return None
    names = list(rows.columns)
    if _is(rows, "pandas", "DataFrame") and 0 < len(rows) <= few_rows and _are_plain(rows.dtypes.tolist()):
        return Frame(names, (), len(rows), frozenset(), rows=rows.to_numpy(object, na_value=None).tolist())
    series = (
        [column for _, column in rows.items()]
        if _is(rows, "pandas", "DataFrame")
        else [rows[name] for name in names]
    )
    coded = _places([type(getattr(column, "dtype", None)).__name__ in _CATEGORIES for column in series])
    return Frame(names, series, len(rows), coded)


_CATEGORIES = ("CategoricalDtype", "Categorical", "Enum")


def _are_plain(dtypes: Sequence[Any]) -> bool:
    return bool(dtypes) and all(
        dtype in ("str", "float64", "int64", "bool") for dtype in map(str, set(dtypes))
    )


def check_indexes(rows: Any, **series: Any) -> None:
    """Rows are paired with labels and weights by position, where pandas would pair them by index."""
    for name, values in series.items():
        are_indexed = _is(rows, "pandas", "DataFrame") and _is(values, "pandas", "Series")
        if are_indexed and len(rows) == len(values) and not rows.index.equals(values.index):
            raise InvalidInput(
                "index_mismatch",
                f"X and {name} have different indexes, so their rows may not belong together; send "
                f"{name}.loc[X.index] to pair them by index, or {name}.to_numpy() to pair them by position.",
            )


def stored_index(names: Sequence[str], pandas_metadata: Mapping[str, Any] | None) -> frozenset[int]:
    """Where the columns are that pandas made of a frame's index."""
    index = (pandas_metadata or {}).get("index_columns", ())
    return _places([name in index for name in names])


def unwrap(series: Any) -> np.ndarray[Any, Any] | list[Any] | DictionaryEncoded:
    """A series in the form that is quickest to get: text is coded by the library that holds it."""
    if _is(series, "pandas", "Series") or _is(series, "pandas", "Index"):
        return _unwrap_pandas(series.array)
    if _is(series, "pandas", "Categorical"):
        return _unwrap_pandas(series)
    if _is(series, "polars", "Series"):
        return _unwrap_polars(series)
    if _is(series, "pyarrow", "ChunkedArray") or _is(series, "pyarrow", "Array"):
        return _unwrap_arrow(series)
    return np.asarray(series)


def _unwrap_pandas(array: Any) -> np.ndarray[Any, Any] | list[Any] | DictionaryEncoded:
    dtype = array.dtype
    if hasattr(dtype, "pyarrow_dtype") or getattr(dtype, "storage", None) == "pyarrow":
        return _unwrap_arrow(array.__arrow_array__())
    if getattr(dtype, "tz", None) is not None:
        return np.asarray(array.tz_convert(None))
    # Objects are left to the caller, since pandas would give True and 1 one code, and cannot code lists.
    if dtype.name == "object" or dtype.kind in "fmM" or (dtype.kind in "iu" and not array.isna().any()):
        return np.asarray(array)
    codes, distinct = array.factorize()
    return DictionaryEncoded(codes, distinct.tolist())


def _unwrap_polars(series: Any) -> np.ndarray[Any, Any] | list[Any] | DictionaryEncoded:
    polars, kind = sys.modules["polars"], series.dtype
    if kind in (polars.String, polars.Categorical, polars.Enum):
        texts = series.cast(polars.String)
        distinct = texts.drop_nulls().unique(maintain_order=True)
        codes = texts.cast(polars.Enum(distinct)).to_physical().cast(polars.Int64).fill_null(-1)
        return DictionaryEncoded(codes.to_numpy(), distinct.to_list())
    is_exact = kind.is_integer() and not series.has_nulls()  # beside a null, integers would become floats
    if kind.is_float() or is_exact or kind in (polars.Date, polars.Datetime, polars.Duration):
        return np.asarray(series.to_numpy())
    return list(series.to_list())


def _unwrap_arrow(array: Any) -> np.ndarray[Any, Any] | list[Any] | DictionaryEncoded:
    kinds, kind = sys.modules["pyarrow"].types, array.type
    if kinds.is_dictionary(kind):  # its dictionary may hold values that no row has
        return _unwrap_arrow(array.cast(kind.value_type))
    if kinds.is_string(kind) or kinds.is_large_string(kind):
        if hasattr(array, "chunks"):
            array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
        coded = array.dictionary_encode()
        codes = coded.indices.fill_null(-1) if coded.null_count else coded.indices
        return DictionaryEncoded(codes.to_numpy(), coded.dictionary.to_pylist())
    is_exact = kinds.is_integer(kind) and not array.null_count
    is_timed = kinds.is_date(kind) or kinds.is_timestamp(kind) or kinds.is_duration(kind)
    if kinds.is_floating(kind) or is_exact or is_timed:
        return np.asarray(array.to_numpy(zero_copy_only=False))
    return list(array.to_pylist())


def _is(value: Any, library: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def _places(flags: Sequence[bool]) -> frozenset[int]:
    return frozenset(index for index, flag in enumerate(flags) if flag)

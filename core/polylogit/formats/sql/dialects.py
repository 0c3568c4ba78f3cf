"""The databases that a model can be printed for, and how they differ beyond what sqlglot translates."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

DialectName: TypeAlias = Literal[
    "bigquery",
    "clickhouse",
    "databricks",
    "duckdb",
    "mysql",
    "postgres",
    "redshift",
    "snowflake",
    "sqlite",
    "trino",
]

DEFAULT_DIALECT: DialectName = "duckdb"
DEFAULT_TABLE = "data"


@dataclass(frozen=True)
class Database:
    """`hides_by` is how it keeps intermediate values out of the result. The texts are templates.

    `is_text` tells a cell that is stored as text. `as_number` and `as_days` must fail on other text.
    """

    hides_by: Literal["exclusion", "lateral_join", "json"]
    is_text: str | None = None
    trimmed: str = "TRIM({0})"
    as_number: str = "CAST({0} AS DOUBLE)"
    as_days: str = "CAST(DATEDIFF(CAST({0} AS DATE), CAST('1970-01-01' AS DATE), DAY) AS DOUBLE)"
    most_columns: int | None = None  # of a subquery
    deepest: int = 40  # steps inside one another
    refuses_underflow: bool = False


_TRIMMED = "TRIM({0}, ' ' || CHR(9) || CHR(10) || CHR(13) || CHR(160))"
# SQLite casts any text to 0 and has no function that raises, but it does quote a JSON path that is wrong.
_SQLITE_FAILURE = "JSON_TYPE('0', 'cannot read ' || {0})"

DATABASES: dict[str, Database] = {
    "bigquery": Database("exclusion"),
    "clickhouse": Database("exclusion"),
    "databricks": Database("exclusion"),
    "duckdb": Database("exclusion", "TYPEOF({0}) = 'VARCHAR'", _TRIMMED),
    "mysql": Database("lateral_join"),
    "postgres": Database(
        "lateral_join",
        "PG_TYPEOF({0}) IN ('text', 'varchar', 'bpchar')",
        _TRIMMED,
        most_columns=1600,
        refuses_underflow=True,
    ),
    "redshift": Database("exclusion"),
    "snowflake": Database("exclusion"),
    "sqlite": Database(
        "json",
        "TYPEOF({0}) = 'text'",
        _TRIMMED,
        as_number="CASE WHEN CAST({0} AS DOUBLE) = {0} THEN CAST({0} AS DOUBLE) ELSE "
        + _SQLITE_FAILURE
        + " END",
        as_days="COALESCE(JULIANDAY({0}) - 2440587.5, " + _SQLITE_FAILURE + ")",
        most_columns=2000,
        deepest=8,  # its parser holds 100 symbols, and a CASE inside another takes up to 6
    ),
    "trino": Database("lateral_join"),
}

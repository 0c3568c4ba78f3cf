"""Steps as one SELECT of a table's own columns and some outputs.

Named steps are columns of subqueries. Databases have no common way to leave those out of `SELECT *`, so
there are three shapes of query.
"""

from collections.abc import Iterable, Mapping

from polylogit.errors import InvalidInput, quote
from polylogit.formats.sql.stages import Stage, in_stages
from polylogit.formats.sql.steps import Sql, Writer, transpile

SOURCE = "source"

_JSON_WIDTH = 100  # SQLite's functions take 127 arguments


def select(sql: Writer, table: str, outputs: Mapping[str, Sql]) -> str:
    parts = table.split(".")
    if not all(parts) or len(parts) > 3 or "\0" in table:
        raise InvalidInput("invalid_option", f"table must be a name or schema.name, not {quote(table)}.")
    stages, results = in_stages(list(outputs.values()), sql.database)
    query = _Query(
        ".".join(map(sql.identifier, parts)),
        stages,
        dict(zip(map(sql.identifier, outputs), results, strict=True)),
    )
    shape = {"exclusion": query.excluding, "lateral_join": query.joining, "json": query.unpacking}
    return transpile(shape[sql.database.hides_by](), sql.dialect, pretty=True).format(*query.operands) + "\n"


class _Query:
    """Each shape is a template over `operands`."""

    def __init__(self, table: str, stages: list[Stage], outputs: dict[str, str]) -> None:
        self.operands: list[str] = []
        self._table = self._field(table)
        self._stages = stages
        self._outputs = outputs

    def excluding(self) -> str:
        rows = self._table
        for stage in self._stages:
            rows = f"(SELECT *, {self._columns(stage.computed)} FROM {rows} AS {SOURCE})"
        names = ", ".join(name for stage in self._stages for name in stage.computed)
        return f"SELECT * EXCEPT ({names}), {self._columns(self._outputs)} FROM {rows} AS {SOURCE}"

    def joining(self) -> str:
        scored = self._of_one_row(self._columns(self._outputs))
        joined = f"{self._table} AS {SOURCE} CROSS JOIN LATERAL ({scored}) AS scored"
        return f"SELECT {SOURCE}.*, scored.* FROM {joined}"

    def unpacking(self) -> str:
        """SQLite has no lateral join, but a table function may refer to the row. JSON keeps 15 digits."""
        results = list(map(self._field, self._outputs.values()))
        groups = (_array(results[start:][:_JSON_WIDTH]) for start in range(0, len(results), _JSON_WIDTH))
        packed = self._of_one_row(_array([_array(groups)]))
        paths = ("'$[{}][{}]'".format(*divmod(index, _JSON_WIDTH)) for index in range(len(results)))
        unpacked = {
            name: f"JSON_EXTRACT(packed.value, {path})"
            for name, path in zip(self._outputs, paths, strict=True)
        }
        return (
            f"SELECT {SOURCE}.*, {self._columns(unpacked)} FROM {self._table} AS {SOURCE} "
            f"CROSS JOIN JSON_EACH(({packed})) AS packed"
        )

    def _of_one_row(self, results: str) -> str:
        subqueries, before = [], ""
        for index, stage in enumerate(self._stages, 1):
            columns = ", ".join([*stage.passed, self._columns(stage.computed)])
            # LIMIT keeps the planner from writing a subquery's values out again at each use.
            subqueries.append(f"stage_{index} AS (SELECT {columns} {before} LIMIT 1)")
            before = f"FROM stage_{index}"
        return f"WITH {', '.join(subqueries)} SELECT {results} {before}"

    def _columns(self, texts: Mapping[str, str]) -> str:
        return ", ".join(f"{self._field(text)} AS {self._field(name)}" for name, text in texts.items())

    def _field(self, text: str) -> str:
        self.operands.append(text)
        return f"{{{len(self.operands) - 1}}}"


def _array(items: Iterable[str]) -> str:
    return f"JSON_ARRAY({', '.join(items)})"

"""SQL for one row as a graph of steps, each a small template that sqlglot has translated.

A template is parsed once and then filled in as text, which is many times quicker than a syntax tree of
100,000 coefficients. Names and levels are only ever operands, quoted by sqlglot, and never in a template.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import Formatter
from typing import TypeAlias

import sqlglot
from sqlglot import exp

from polylogit.formats.sql.dialects import DATABASES

# Databases limit both the depth of an expression and its length, so long ones are built as shallow trees.
BRANCHES = 16


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    """`template` has a field such as {0} wherever an operand goes. `uses` counts those of each operand."""

    template: str
    uses: tuple[int, ...]
    operands: "tuple[Sql, ...]"


Sql: TypeAlias = Step | str  # text is final: a literal or a column


class Writer:
    """Makes steps and literals for one database."""

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect
        self.database = DATABASES[dialect]
        self._generator = sqlglot.Dialect.get_or_raise(dialect).generator()
        self._steps: dict[tuple[str, tuple[Sql, ...]], Step] = {}

    def __call__(self, template: str, *operands: Sql) -> Step:
        """The same step for the same arguments, so that a query computes it once."""
        if (key := (template, operands)) not in self._steps:
            self._steps[key] = Step(*translate(template, self.dialect), operands)
        return self._steps[key]

    def text(self, value: str) -> str:
        return self._generator.generate(exp.Literal.string(value), copy=False)

    def identifier(self, name: str) -> str:
        return self._generator.generate(exp.to_identifier(name, quoted=True), copy=False)

    def number(self, value: float) -> str:
        """With an exponent, without which it would be a decimal of fewer digits."""
        digits = repr(float(value))
        return digits if "e" in digits else f"{digits}e0"

    def double(self, value: float) -> str:
        """One branch of a CASE that has this type keeps PostgreSQL from computing in its slow decimals."""
        return translate("CAST({0} AS DOUBLE)", self.dialect)[0].format(self.number(value))

    def join(self, template: Callable[[str], str], separator: str, operands: Sequence[Sql]) -> Sql:
        """Any number of operands under an associative operation, whose `template` is given their fields."""
        while len(operands) > 1:
            groups = [operands[start : start + BRANCHES] for start in range(0, len(operands), BRANCHES)]
            operands = [
                self(template(separator.join(fields(len(group)))), *group) if len(group) > 1 else group[0]
                for group in groups
            ]
        return operands[0]

    def total(self, operands: Sequence[Sql]) -> Sql:
        return self.join("({})".format, " + ", operands)

    def greatest(self, operands: Sequence[Sql]) -> Sql:
        return self.join("GREATEST({})".format, ", ", operands)

    def case(self, subject: Sql, arms: Sequence[tuple[Sql, Sql]], otherwise: Sql, test: str = "=") -> Sql:
        """The result of the first arm whose value passes the test against the subject."""
        if not arms:
            return otherwise
        when = "WHEN" if test == "=" else f"WHEN {{0}} {test}"
        pairs = " ".join(f"{when} {{{2 * arm + 2}}} THEN {{{2 * arm + 3}}}" for arm in range(len(arms)))
        template = f"CASE {'{0} ' * (test == '=')}{pairs} ELSE {{1}} END"
        return self(template, subject, otherwise, *(part for arm in arms for part in arm))


def fields(count: int, start: int = 0) -> list[str]:
    return [f"{{{index}}}" for index in range(start, start + count)]


@lru_cache(maxsize=1024)
def translate(template: str, dialect: str) -> tuple[str, tuple[int, ...]]:
    """The template in that dialect, and how often it uses each operand."""
    translated = transpile(template, dialect)
    used = [int(field) for _, field, _, _ in Formatter().parse(translated) if field]
    return translated, tuple(map(used.count, range(max(used, default=-1) + 1)))


def transpile(template: str, dialect: str, pretty: bool = False) -> str:
    tree = sqlglot.parse_one(re.sub(r"\{(\d+)}", r"operand_\1", template))
    for extreme in tree.find_all(exp.Greatest, exp.Least):  # no operand is null, so the plainest form will do
        extreme.set("ignore_nulls", _extremes_ignore_nulls(dialect))
    for division in tree.find_all(exp.Div):  # nor is any an integer
        division.set("typed", sqlglot.Dialect.get_or_raise(dialect).TYPED_DIVISION)
    return re.sub(r"operand_(\d+)", r"{\1}", tree.sql(dialect, copy=False, pretty=pretty))


def _extremes_ignore_nulls(dialect: str) -> bool:
    return bool(sqlglot.parse_one("GREATEST(a, b)", dialect=dialect).args.get("ignore_nulls"))

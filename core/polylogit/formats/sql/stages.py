"""Which steps get a name, so that a query computes them once and nests no deeper than its database allows."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from polylogit.errors import LimitExceeded
from polylogit.formats.sql.dialects import Database
from polylogit.formats.sql.steps import Sql, Step

_CHAINED = "{0} * {1}"  # the one template that nests no deeper
# Always named. PostgreSQL may key a cache by each mention of the table's row, and fails past 1,664 of them.
CELL = "{0}"


@dataclass(frozen=True)
class Stage:
    """The values that one subquery computes, by name, and the earlier ones that it must pass on."""

    computed: dict[str, str]
    passed: list[str]


class _Written(NamedTuple):
    text: str
    depth: int = 0
    names: frozenset[str] = frozenset()


def in_stages(outputs: Sequence[Sql], database: Database) -> tuple[list[Stage], list[str]]:
    """The stages, each of which needs only those before it, and then the text of the outputs."""
    steps, most_columns = list(_in_order(outputs)), database.most_columns
    repeated = _repeated(steps, outputs)
    for n_named in (len(repeated), 1500, 300):
        stages, results = _write(steps, set(repeated[:n_named]), outputs, database.deepest)
        if not most_columns or all(len(each.computed) + len(each.passed) <= most_columns for each in stages):
            return stages, results
    raise LimitExceeded(
        "too_many_columns",
        f"The query would need over {most_columns:,} columns, which this database does not allow; "
        "use the dialect duckdb, or a model with fewer features.",
    )


def _in_order(outputs: Sequence[Sql]) -> Iterator[Step]:
    """Each step once, after its operands."""
    seen: set[Step] = set()
    pending = [(each, False) for each in reversed(outputs) if isinstance(each, Step)]
    while pending:
        step, is_ready = pending.pop()
        if is_ready:
            yield step
        elif step not in seen:
            seen.add(step)
            pending.append((step, True))
            pending += [(each, False) for each in reversed(step.operands) if isinstance(each, Step)]


def _repeated(steps: Sequence[Step], outputs: Sequence[Sql]) -> list[Step]:
    """The steps that are used more than once, beginning with those whose repeats would add the most text."""
    uses: Counter[Sql] = Counter(outputs)
    length: dict[Sql, int] = {}
    for step in steps:
        length[step] = len(step.template) + sum(length.get(operand, 10) for operand in step.operands)
        for operand, times in zip(step.operands, step.uses, strict=False):
            uses[operand] += times
    repeated = [step for step in steps if uses[step] > 1]
    return sorted(repeated, key=lambda step: (1 - uses[step]) * length[step])


def _write(
    steps: Sequence[Step], named: Collection[Step], outputs: Sequence[Sql], deepest: int
) -> tuple[list[Stage], list[str]]:
    stages: list[Stage] = []
    computed_in: dict[str, int] = {}
    needed_in: dict[str, int] = {}
    written: dict[Sql, _Written] = {}
    for step in steps:
        parts = [written.get(operand) or _Written(str(operand)) for operand in step.operands]
        text = step.template.format(*(part.text for part in parts))
        depth = max((part.depth for part in parts), default=0) + (step.template != _CHAINED)
        names = frozenset().union(*(part.names for part in parts))
        written[step] = _Written(text, depth, names)
        if step in named or step.template == CELL or depth >= deepest:
            name = f"polylogit_{len(computed_in) + 1}"
            stage = computed_in[name] = max((computed_in[each] + 1 for each in names), default=0)
            if stage == len(stages):
                stages.append(Stage({}, []))
            stages[stage].computed[name] = text
            needed_in |= {each: max(needed_in.get(each, 0), stage) for each in names}
            written[step] = _Written(name, 0, frozenset([name]))
    results = [written.get(output) or _Written(str(output)) for output in outputs]
    needed_in |= {name: len(stages) for result in results for name in result.names}
    for name, first in computed_in.items():
        for passing in stages[first + 1 : needed_in[name]]:
            passing.passed.append(name)
    return stages, [result.text for result in results]

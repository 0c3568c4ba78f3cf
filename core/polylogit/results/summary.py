"""A model in a few lines, for a notebook or a prompt."""

from polylogit.errors import listing
from polylogit.fitted import FittedModel

_MOST_WARNINGS = 3


def summary(model: FittedModel) -> str:
    report = model.report
    names = [each.name for each in (report.importance if report else model.features)]
    shown = {name: model.options[name] for name in ("basis", "degree", "C") if name in model.options}
    lines = [
        f"polylogit.Model of {model.n_rows:,} rows, with {model.n_terms:,} terms",
        f"classes     {listing(model.classes)}",
        f"features    {listing(names)}",
        f"options     {', '.join(f'{name}={_brief(value)}' for name, value in shown.items())}",
    ]
    if report and (scores := report.metrics.validation):
        baseline = report.metrics.baseline.log_loss
        lines.append(
            f"validation  log loss {_brief(scores.log_loss)} (baseline {_brief(baseline)}), "
            f"AUC {_brief(scores.auc)}, accuracy {_brief(scores.accuracy)}"
        )
    lines += [f"warning     {notice.message}" for notice in model.warnings[:_MOST_WARNINGS]]
    if (more := len(model.warnings) - _MOST_WARNINGS) > 0:
        lines.append(f"            and {more} more in .warnings")
    return "\n  ".join(lines)


def _brief(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)

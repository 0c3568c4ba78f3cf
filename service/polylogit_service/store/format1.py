"""Every field of a format-1 model file.

The names are spelt out, not read from the core's classes, so that a change there cannot silently change
the files. Files in this format must load for ever: a change here needs a new format beside this one.
"""

from polylogit.errors import Notice
from polylogit.features.feature import CategoryFeature, Dropped, Layout, NumberFeature
from polylogit.model import Model
from polylogit.options import Options
from polylogit.report import (
    Candidate,
    ClassMetrics,
    Importance,
    Metrics,
    Report,
    Scores,
    ThresholdOutcome,
    Validation,
)
from polylogit_service.store.codecs import (
    ARRAY,
    LIST,
    MAPPING_OR_SCALAR,
    by_type,
    optional,
    record,
    sequence,
)

_MATRIX = sequence(LIST)

_NUMBER = record(NumberFeature, "type name mean deviation low high median missing_share")
_CATEGORY = record(
    CategoryFeature,
    "type name has_reference commonest",
    levels=LIST,
    shares=LIST,
    members=MAPPING_OR_SCALAR,
)

_OPTIONS = record(
    Options,
    "degree C penalty scaling degree_penalty interaction_penalty category_products shrink_rare_levels "
    "solver learning_rate max_iter tol fit_intercept sample_weight threshold positive_class test_size seed",
    column_penalties=MAPPING_OR_SCALAR,
    class_weight=MAPPING_OR_SCALAR,
    features=optional(LIST),
    exclude=LIST,
    categorical=LIST,
    na_values=LIST,
)

_PER_CLASS = sequence(record(ClassMetrics, "label precision recall support"))
_METRICS = record(Metrics, "n_rows accuracy log_loss auc", per_class=_PER_CLASS, confusion_matrix=_MATRIX)
_VALIDATION = record(
    Validation,
    "n_rows accuracy log_loss auc method std_error used_for_selection",
    per_class=_PER_CLASS,
    confusion_matrix=_MATRIX,
    thresholds=sequence(record(ThresholdOutcome, "threshold", confusion_matrix=_MATRIX)),
)
_CANDIDATE = record(
    Candidate,
    "degree C scaling degree_penalty interaction_penalty category_products n_terms log_loss std_error chosen",
)
_REPORT = record(
    Report,
    metrics=record(
        Scores, train=_METRICS, validation=optional(_VALIDATION), test=optional(_METRICS), baseline=_METRICS
    ),
    candidates=sequence(_CANDIDATE),
    importance=sequence(record(Importance, "name importance")),
    std_errors=optional(_MATRIX),
)

MODEL = record(
    Model,
    "n_rows n_unlabelled converged iterations",
    classes=LIST,
    features=sequence(by_type(number=_NUMBER, category=_CATEGORY, boolean=_CATEGORY)),
    dropped=sequence(record(Dropped, "name reason")),
    layout=record(Layout, "named target", columns=LIST),
    options=_OPTIONS,
    theta=ARRAY,
    term_offset=ARRAY,
    term_scale=ARRAY,
    term_mean=ARRAY,
    warnings=sequence(record(Notice, "code message")),
    report=optional(_REPORT),
)

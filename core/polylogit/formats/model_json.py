"""A model as a JSON document: the content of its file, as text that anyone may send."""

import json

from polylogit.fitted import FittedModel
from polylogit.formats.document import to_document
from polylogit.formats.model_file import FORMAT


def to_json(model: FittedModel) -> str:
    return json.dumps({"format": FORMAT, "model": to_document(model)}, allow_nan=False, separators=(",", ":"))

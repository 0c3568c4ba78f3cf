"""What the routes' examples are made of. They run as they are, once `ALIAS` names a model of `LABELLED`.

Routes that delete have none, so that trying them out removes nothing by accident.
"""

from typing import Annotated

from fastapi import Path

ALIAS = "circle"
ModelId = Annotated[str, Path(description="A model's ID or an alias.", examples=[ALIAS])]

_GRID = [[x0, x1] for x0 in range(-2, 3) for x1 in range(-2, 3)]
LABELLED = {"X": _GRID, "y": ["inside" if x0**2 + x1**2 < 3 else "outside" for x0, x1 in _GRID]}
MODEL = {"model_id": ALIAS}
NEW_ROWS = {**MODEL, "X": [[0.1, -0.4], [1.9, 1.5]]}

"""Those of the client's methods that the commands use, answered in this process from a store."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from polylogit_service.client.client import every_model
from polylogit_service.client.content import as_fields
from polylogit_service.operations import boundary, models, prediction, training
from polylogit_service.operations.calls import Operation, answer
from polylogit_service.operations.replies import encode
from polylogit_service.operations.submission import File, Submission
from polylogit_service.schemas.base import Request
from polylogit_service.schemas.boundary import BoundaryRequest
from polylogit_service.schemas.models import Alias, DamagedModel, ModelReport, ModelSummary, Page
from polylogit_service.schemas.prediction import (
    Predictions,
    PredictRequest,
    Probabilities,
    RowsRequest,
    Score,
    ScoreRequest,
)
from polylogit_service.settings import Settings
from polylogit_service.store import open_store


class Local:
    def __init__(self, location: str, settings: Settings, create: bool) -> None:
        self._store = open_store(location, create=create)
        self._store.ping()  # a wrong location shows now, not after a long fit
        self._settings = settings

    def train(self, rows: Path, *, progress: training.Progress, **options: Any) -> ModelReport:
        model = training.run(_submission(rows, **options), self._settings, progress)
        return self.model(self._store.save(model).model_id)

    def predict(self, model: str, rows: Path, **options: Any) -> Predictions:
        return Predictions.model_validate_json(
            self._ask(prediction.predict, PredictRequest, model, rows, options)
        )

    def predict_proba(self, model: str, rows: Path, **options: Any) -> Probabilities:
        reply = self._ask(prediction.predict_proba, RowsRequest, model, rows, options)
        return Probabilities.model_validate_json(reply)

    def score(self, model: str, rows: Path, **options: Any) -> Score:
        return Score.model_validate_json(self._ask(prediction.score, ScoreRequest, model, rows, options))

    def plot(self, model: str, rows: Path | None, **options: Any) -> bytes:
        return self._ask(boundary.boundary, BoundaryRequest, model, rows, options)

    def model(self, model: str) -> ModelReport:
        return ModelReport.model_validate_json(encode(models.describe(self._store.load(model))))

    def models(self) -> Iterator[ModelSummary | DamagedModel]:
        return every_model(lambda cursor: encode(models.page(self._store, Page(cursor=cursor))))

    def export(self, model: str) -> bytes:
        return models.export(self._store.load(model).model)

    def aliases(self) -> list[Alias]:
        return [Alias(name=name, model_id=model_id) for name, model_id in self._store.aliases().items()]

    def set_alias(self, name: str, model_id: str) -> None:
        self._store.set_alias(name, model_id)

    def _ask(
        self,
        operation: Operation,
        schema: type[Request],
        model: str,
        path: Path | None,
        options: dict[str, Any],
    ) -> bytes:
        request, rows = _submission(path, model_id=model, **options).parse(schema)
        return answer(operation, self._store.load(model), rows, request, self._settings)


def _submission(path: Path | None, charset: str | None = None, **options: Any) -> Submission:
    parameters = [(name, text) for name, texts in as_fields(options).items() for text in texts]
    return Submission(file=File(path, charset=charset) if path else None, parameters=parameters)

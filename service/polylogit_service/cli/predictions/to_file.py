"""Predicting a file of any size part by part, into a file that appears only once it is whole."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from polylogit.errors import InvalidInput, PolylogitError
from polylogit_service.cli.predictions.csv_output import write_csv
from polylogit_service.cli.predictions.kept_columns import as_flag
from polylogit_service.cli.predictions.parquet_output import as_batch, write_batches
from polylogit_service.cli.predictions.parts import FilePart, parts_of
from polylogit_service.cli.predictions.predictor import NamedColumn, Predictor

_PART_BYTES = (2**22, 2**18)  # the smaller for a server with low limits, or a model of many classes
_TOO_MUCH = ("too_large", "file_too_large", "too_many_cells", "reply_too_large")


def predict_to_file(predictor: Predictor, file: Path, charset: str | None, output: Path) -> list[str]:
    """Returns the warnings."""
    try:
        return _attempt(predictor, file, charset, output, _PART_BYTES[0])
    except PolylogitError as error:
        if error.code not in _TOO_MUCH:
            raise
    return _attempt(predictor, file, charset, output, _PART_BYTES[1])


def _attempt(predictor: Predictor, file: Path, charset: str | None, output: Path, size: int) -> list[str]:
    run = _PartByPart(predictor)
    with (
        TemporaryDirectory(dir=output.parent, prefix=".polylogit-") as folder,
        closing(parts_of(file, charset, as_flag(predictor.option("header")), size)) as parts,
    ):
        draft, blocks = Path(folder, "predictions"), run.blocks(parts)
        if output.suffix.lower() == ".csv":
            with draft.open("w", encoding="utf-8", newline="") as text:
                write_csv((columns for columns, _ in blocks), text)
        else:
            batches = (as_batch(columns, run.n_kept, run.classes, part.batch) for columns, part in blocks)
            write_batches(batches, draft)
        draft.replace(output)
    return run.warnings()


class _PartByPart:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._n_rows = 0
        self._warnings: dict[str, list[str]] = {}
        self.classes: list[Any] = []
        self.n_kept = 0

    def blocks(self, parts: Iterable[FilePart]) -> Iterator[tuple[list[NamedColumn], FilePart]]:
        for part in parts:
            reply = self._reply(part)
            for warning in reply["warnings"]:
                self._warnings.setdefault(warning["code"], []).append(self._placed(warning["message"]))
            n_rows = len(reply["predictions"]) - part.spare_rows
            yield [(name, cells[:n_rows]) for name, cells in self._predictor.columns(reply)], part
            self._n_rows += n_rows

    def warnings(self) -> list[str]:
        return [
            f"{first} Later parts of the file have such a warning too ({len(others):,})." if others else first
            for first, *others in self._warnings.values()
        ]

    def _reply(self, part: FilePart) -> dict[str, Any]:
        if self.classes:
            try:
                return self._predictor.reply(part.path, part.charset)
            except PolylogitError as error:
                raise PolylogitError(error.code, self._placed(error.message)) from None
        reply = replace(self._predictor, proba=True).reply(part.path, part.charset)  # names the classes
        self.classes, self.n_kept = reply["classes"], len(reply.get("kept", ()))
        self._predictor = replace(self._predictor, model=reply["model_id"])  # an alias may move meanwhile
        has_strays = any(warning["code"] == "stray_lines" for warning in reply["warnings"])
        if part.n_rows not in (None, len(reply["predictions"])) and not has_strays:
            raise InvalidInput(
                "ambiguous_header",
                "The file's first line could be column names or a data row; set --header to true or false.",
            )
        return reply

    def _placed(self, message: str) -> str:
        if not self._n_rows:
            return message
        return f"In the part that starts at row {self._n_rows + 1:,}, counting from there: {message}"

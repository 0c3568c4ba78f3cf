"""Which data a model is trained on: its name, and the SHA-256 digest of its bytes."""

import hashlib
from pathlib import Path, PureWindowsPath

from polylogit.report import DataOrigin
from polylogit_service.operations.submission import Submission
from polylogit_service.settings import MIB, Settings
from polylogit_service.uploads.source import HeldFile, LocalFile, Source

_LONGEST_NAME = 255
_CHUNK_BYTES = 8 * MIB


def origin_of(submission: Submission, dataset: str | None, settings: Settings) -> DataOrigin:
    """A data set has a digest only if it could have been uploaded: a larger one would take another pass."""
    if dataset is not None and settings.data_root:
        from polylogit_service.datasets.roots import find_files

        source = find_files(settings.data_root, dataset).get(dataset)
        return DataOrigin(
            dataset, _digest(source) if source and source.size <= settings.max_file_bytes else None
        )
    content, name = (file.content, file.name) if (file := submission.file) else (submission.body, None)
    return DataOrigin(
        PureWindowsPath(name or "").name[:_LONGEST_NAME] or None,  # without the sender's folders
        _digest(LocalFile(content) if isinstance(content, Path) else HeldFile(content)),
    )


def _digest(source: Source) -> str:
    digest = hashlib.sha256()
    for start in range(0, source.size, _CHUNK_BYTES):
        digest.update(source.read(start, min(start + _CHUNK_BYTES, source.size)))
    return digest.hexdigest()

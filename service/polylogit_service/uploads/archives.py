"""The one file inside a gzip or zip archive."""

import gzip
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath
from tempfile import TemporaryFile

from polylogit.errors import InvalidInput, listing
from polylogit_service.uploads.allowance import Allowance
from polylogit_service.uploads.source import LocalFile, Source, reopened

CHUNK_BYTES = 2**20

_NOT_READ = {
    "mimetype": "an OpenDocument file",
    "xl/workbook.bin": "a binary workbook (.xlsb)",
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint file",
}


def is_workbook(source: Source) -> bool:
    with opened_zip(source) as archive:
        return "xl/workbook.xml" in archive.namelist()


@contextmanager
def opened_zip(source: Source) -> Iterator[zipfile.ZipFile]:
    with source.on_disk((0, source.size)) as file, _damage_reported(), zipfile.ZipFile(file) as archive:
        # Python unpacks the other methods with no bound on one step's output.
        if any(
            member.compress_type > zipfile.ZIP_DEFLATED or member.flag_bits & 1
            for member in archive.infolist()
        ):
            raise InvalidInput(
                "invalid_archive",
                "The zip archive has a password or an unusual compression; zip the file again without.",
            )
        yield archive


@contextmanager
def unpacked(source: Source, is_gzip: bool, allowance: Allowance) -> Iterator[LocalFile]:
    with TemporaryFile() as copy:
        with ExitStack() as opened, _damage_reported():
            read: Callable[[int], bytes]
            if is_gzip:
                packed = opened.enter_context(source.on_disk((0, source.size)))
                packed.seek(0)
                read = opened.enter_context(gzip.GzipFile(fileobj=packed, mode="rb")).read
            else:
                archive = opened.enter_context(opened_zip(source))
                member = _only_member(archive)
                allowance.check_bytes(member.file_size)
                read = opened.enter_context(archive.open(member)).read
            while chunk := read(CHUNK_BYTES):
                allowance.check_bytes(copy.tell() + len(chunk))
                copy.write(chunk)
        yield reopened(copy)


def not_a_table(what: str) -> InvalidInput:
    return InvalidInput(
        "unknown_format",
        f"The file {what}; send CSV or other text in columns, an Excel workbook (.xlsx), Parquet or "
        "JSON lines, alone or in a gzip or zip archive.",
    )


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    for name in _NOT_READ.keys() & archive.namelist():
        raise not_a_table(f"is {_NOT_READ[name]}, which is not read")
    # macOS adds files of its own, whose names start with a point.
    members = [
        member
        for member in archive.infolist()
        if not (member.is_dir() or PurePosixPath(member.filename).name.startswith("."))
    ]
    if len(members) != 1:
        names = f" ({listing([member.filename for member in members])})" * bool(members)
        raise InvalidInput(
            "invalid_archive", f"The zip archive holds {len(members):,} files{names}; send one of them alone."
        )
    return members[0]


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError):
        raise InvalidInput(
            "invalid_archive", "The archive or workbook is cut short or damaged; save it and send it again."
        ) from None

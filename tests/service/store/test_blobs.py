import errno
import fcntl
import os
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest

from polylogit.errors import InvalidInput
from polylogit_service.errors import StoreFull, StoreUnavailable
from polylogit_service.store import open_store


def test_a_blob_is_written_replaced_and_deleted(store, other):
    assert (other.blobs.read("a/b"), other.blobs.exists("a/b")) == (None, False)
    for content in (b"first", b"", b"second"):
        store.blobs.write("a/b", content)
        assert (other.blobs.read("a/b"), other.blobs.exists("a/b")) == (content, True)
    store.blobs.delete("a/b")
    store.blobs.delete("a/b")
    assert other.blobs.read("a/b") is None


def test_names_are_sorted_and_stay_inside_their_folder(store):
    for key in ("a/3", "a/1", "a/2", "ab/0"):
        store.blobs.write(key, b"")
    assert list(store.blobs.names("a")) == ["1", "2", "3"]
    assert list(store.blobs.names("a", after="1")) == ["2", "3"]
    assert list(store.blobs.names("none")) == []


def test_racing_writers_all_find_the_same_winner(store):
    def race(content):
        store.blobs.write_once("a/b", content)
        return store.blobs.read("a/b")

    contents = [bytes([n]) for n in range(8)]
    with ThreadPoolExecutor(8) as threads:
        (winner,) = set(threads.map(race, contents))
    assert winner in contents


def test_bytes_are_on_disk_before_their_name_and_the_name_before_the_reply(tmp_path, monkeypatch):
    blobs = open_store(str(tmp_path)).blobs
    blobs.write("a/earlier", b"")
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, blobs.exists("a/b"))))
    blobs.write("a/b", b"content")
    assert synced == [((tmp_path / "a/b").stat().st_ino, False), ((tmp_path / "a").stat().st_ino, True)]


def test_on_macos_the_drive_is_flushed_too_where_it_can_be(tmp_path, monkeypatch):
    blobs, asked, failures = open_store(str(tmp_path)).blobs, [], []
    blobs.write("a/earlier", b"")

    def control(descriptor, command):
        asked.append((os.fstat(descriptor).st_ino, command))
        if failures:
            raise OSError(failures.pop(), "no")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    blobs.write("a/b", b"content")
    assert asked == [((tmp_path / name).stat().st_ino, 51) for name in ("a/b", "a")]
    failures.append(errno.ENOTSUP)
    blobs.write("a/on-a-share", b"")
    failures.append(errno.EIO)
    with pytest.raises(StoreUnavailable):
        blobs.write("a/lost", b"")


def test_a_full_disk_keeps_nothing_partial_and_still_lets_models_be_deleted(tmp_path, monkeypatch, model):
    store = open_store(str(tmp_path))
    kept = store.save(model)

    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "replace", no_room)
    with pytest.raises(StoreFull):
        store.save(model)
    assert [path.stem for path in tmp_path.glob("*/*")] == [kept.model_id]
    store.delete(kept.model_id)
    assert list(tmp_path.glob("*/*")) == []


@pytest.mark.parametrize(("status", "code"), [(507, "XMinioStorageFull"), (403, "QuotaExceeded")])
def test_a_full_bucket_is_named(bucket, monkeypatch, status, code):
    class Full(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(f"<Error><Code>{code}</Code></Error>".encode())

    with HTTPServer(("127.0.0.1", 0), Full) as stand_in:
        Thread(target=stand_in.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{stand_in.server_port}")
        with pytest.raises(StoreFull):
            open_store(bucket.url).blobs.write("a/b", b"")
        stand_in.shutdown()


def test_ping_tells_a_missing_folder_from_an_empty_one(tmp_path):
    open_store(str(tmp_path / "new/nested")).ping()
    with pytest.raises(StoreUnavailable):
        open_store(str(tmp_path / "typo"), create=False).ping()
    assert not (tmp_path / "typo").exists()


def test_ping_tells_a_missing_bucket_and_wrong_keys_from_an_empty_prefix(bucket, monkeypatch, model):
    open_store(bucket.url).ping()
    with pytest.raises(StoreUnavailable):
        open_store("s3://no-such-bucket/models").ping()
    with pytest.raises(StoreUnavailable):
        open_store("s3://no-such-bucket/models").save(model)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StoreUnavailable, match="credentials"):
        open_store(bucket.url).ping()


def test_another_scheme_is_refused_instead_of_becoming_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput):
        open_store("gs://bucket/models")
    assert list(Path().iterdir()) == []

"""Every test that takes `location` or `store` runs on a folder and on MinIO."""

import pytest

import polylogit
from polylogit_service.store import open_store


@pytest.fixture(params=["disk", "s3"])
def location(request, tmp_path):
    return str(tmp_path / "store") if request.param == "disk" else request.getfixturevalue("bucket").url


@pytest.fixture
def store(location):
    return open_store(location)


@pytest.fixture
def other(location):
    """The same store as a second worker or replica has it."""
    return open_store(location)


@pytest.fixture(scope="session")
def model():
    return polylogit.fit([[0], [1], [2], [3]], [0, 1, 0, 1], degree=1, C=1)

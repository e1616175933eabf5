import pytest

from tests.kafka.conftest import brokers  # noqa: F401
from tests.release.records import read_copy


@pytest.fixture(scope="session")
def copy():
    return read_copy()


@pytest.fixture
def app(copy, tmp_path):
    """The folder that the release's worker ran on."""
    folder = tmp_path / "pinned"
    folder.mkdir()
    for name, text in copy.files.items():
        (folder / name).write_text(text)
    return folder

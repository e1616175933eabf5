import pytest


@pytest.fixture
def tiny_chunks(monkeypatch):
    """Short runs then reach logs that are saved in chunks and stay in memory."""
    monkeypatch.setattr("rejoinder.kernel.logs.CHUNK", 3)
    monkeypatch.setattr("rejoinder.kernel.logs._SHORT", 3)

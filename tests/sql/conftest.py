import pytest


@pytest.fixture
def tiny_chunks(monkeypatch):
    """Short runs then reach logs that are saved in chunks and stay in memory, and joins that look their rows up."""
    monkeypatch.setattr("rejoinder.kernel.logs.CHUNK", 3)
    monkeypatch.setattr("rejoinder.kernel.logs._SHORT", 3)
    monkeypatch.setattr("rejoinder.kernel.indexed_logs.FEW", 1)
    monkeypatch.setattr("rejoinder.notations.sql.operators.relations.FEW", 1)

"""Batches that wait for their time go to disk once they outgrow memory."""

import os

from rejoinder_agents.runtime import shelf


def test_what_does_not_fit_goes_to_files_that_end_with_their_last_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(shelf, "IN_MEMORY", 1000)
    monkeypatch.setattr(shelf, "_FILE_SIZE", 1000)
    store, batches = shelf.Shelf(tmp_path), [os.urandom(300) for _ in range(40)]
    kept = [store.put(batch) for batch in batches]
    assert store.in_memory == 900 and list(map(bytes, kept)) == batches
    open_files = len(os.listdir("/dev/fd"))
    kept.clear()
    assert store.in_memory == 0 and len(os.listdir("/dev/fd")) <= open_files - 9
    assert list(tmp_path.iterdir()) == []


def test_without_a_disk_nothing_is_lost(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(shelf, "IN_MEMORY", 0)
    store = shelf.Shelf(tmp_path / "gone")
    assert [bytes(store.put(batch)) for batch in (b"a", b"b")] == [b"a", b"b"]
    assert caplog.text.count("cannot write to") == 1

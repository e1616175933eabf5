"""A short run of `mutations`, which fails on any exception and on any difference between fast and general paths."""

import pytest

from tests.formats.mutations import FILES, FORMATS, mutate_files, mutate_records, needs_registry


@pytest.mark.parametrize("name", FORMATS)
def test_spoilt_records_give_only_events_and_dead_letters(name, request):
    registry = request.getfixturevalue("registry") if needs_registry(name) else None
    ends, _ = mutate_records(name, 1000, registry)
    assert min(ends["events"], ends["dead letters"]) > 10


@pytest.mark.parametrize("name", FILES)
def test_spoilt_files_give_only_events_dead_letters_and_refusals(name, tmp_path):
    ends, _ = mutate_files(name, 200, tmp_path)
    assert ends["dead letters"] + ends["files refused"] > 10

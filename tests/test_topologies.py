"""The example applications. Their given/expect cases are collected by the pytest plug-in."""

from pathlib import Path

import pytest

from tests.commands import rejoinder

APPLICATIONS = sorted(path.parent for path in (Path(__file__).parent.parent / "topologies").glob("*/events.jsonl"))


@pytest.mark.parametrize("app", APPLICATIONS, ids=lambda app: app.name)
def test_it_has_no_warning_and_responds_to_its_sample_events(app):
    checked = rejoinder("check", app)
    assert (checked.status, checked.err) == (0, "")
    done = rejoinder("run", app, app / "events.jsonl")
    assert done.status == 0, done.err
    assert len({envelope["type"] for envelope in done.envelopes}) > 1
    assert list(app.glob("tests/*.yaml"))
    for form in ([], ["--mermaid"], ["--code"]):
        assert rejoinder("plan", app, *form).status == 0


def test_a_spreadsheets_export_gives_the_same_responses_as_the_events():
    app = next(app for app in APPLICATIONS if app.name == "payment-fraud")
    runs = [rejoinder("run", app, app / name) for name in ("payments.csv", "events.jsonl")]
    from_csv, from_json = ([(each["type"], each["time"], each["data"]) for each in run.envelopes] for run in runs)
    assert (runs[0].status, len(from_csv), from_csv) == (0, 5, from_json)

"""`init`, `test`, and the pytest plug-in."""

import subprocess
import sys

import pytest

from tests.commands import on_folder, rejoinder

APP = """
events:
  Load: {fields: {host: string, value: double}}
  High: {fields: {host: string, share: double, owner: string, at: timestamp}}
params:
  limit: {type: double, default: 50}
measures:
  Capacity: {key: {host: string}, initial: 100}
entities:
  Host: {key: {name: string}, attributes: {owner: {type: string, initial: nobody}}}
rules:
  high:
    event: Load
    when: value > $limit
    then: [{emit: High, with: {share: "=value / Capacity[host]", owner: "=Host[host].owner", at: =time()}}]
  resized:
    pattern: {nodes: {c: {object: Capacity, when: "true"}, s: {signal: {host: =c.host}, after: c}}}
    then: [{emit: High, with: {share: 0, owner: "", at: =now()}}]
"""
GIVEN = "given: [{at: 1m, type: Load, data: {host: a, value: 60}}, {at: 1m, type: Load, data: {host: b, value: 70}}]"


def cases(*lines):
    return on_folder("test", APP, files={"tests/a.yaml": "\n  ".join(["a case:", *lines])})


@pytest.mark.parametrize(
    "lines",
    [
        ["expect: [{type: High}, {type: High, data: {host: a, at: 1m}}]"],
        ["params: {limit: 65}", "expect: [{at: 1m, type: High, data: {host: b}}]"],
        ["params: {limit: 99}", "expect: []"],
        [
            "objects: {Capacity: {a: 200}, Host: [{name: b, owner: ops}]}",
            "expect: [{type: High, data: {share: 0.3, owner: nobody}}, {type: High, data: {share: 0.7, owner: ops}}]",
        ],
    ],
)
def test_cases_that_pass(lines):
    done = cases(GIVEN, *lines)
    assert (done.status, done.out) == (0, "ok   a case\n\n1 of 1 case passed\n"), done.err


def test_a_failure_shows_what_is_missing_and_what_is_unexpected():
    done = cases(GIVEN, "expect: [{type: High, data: {host: a}}, {at: 2m, type: High}]")
    assert done.status == 1
    assert "missing     {at: 2m, type: High, data: {}} (tests/a.yaml:3:43; time stops before that" in done.out
    assert 'unexpected  {at: 1m, type: High, data: {"host": "b", "share": 0.7' in done.out


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([GIVEN], "`expect` is missing"),
        ([GIVEN, "expect: [{type: High, data: {hots: a}}]"], "did you mean `host`?"),
        (["given: [{at: 0s, type: Load, data: {host: a}}]", "expect: []"], "Load needs a value for `value`"),
        ([GIVEN, "params: {limt: 1}", "expect: []"], "there is no parameter `limt`"),
    ],
)
def test_a_mistake_in_a_case_is_an_error(lines, message):
    done = cases(*lines)
    assert done.status == 2
    assert message in done.err


def test_no_case_is_no_success():
    assert on_folder("test", APP).status == 2


def test_init_writes_an_application_that_runs_and_passes_under_pytest_too(tmp_path):
    app = tmp_path / "shop"
    assert rejoinder("init", app).status == 0
    assert [e["data"]["order"] for e in rejoinder("run", app, app / "events.jsonl").envelopes] == [2]
    assert rejoinder("test", app).status == 0
    (app / "app.yaml").write_text((app / "app.yaml").read_text().replace("10m", "11m"))
    assert (rejoinder("init", app).status, "11m" in (app / "app.yaml").read_text()) == (2, True)
    (app / "tests" / "other.yaml").write_text("not: ours")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=app, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout
    assert "unexpected  {at: 11m, type: Delayed" in done.stdout

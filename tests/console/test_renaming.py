"""A rename carries all the uses of a name, and touches nothing else."""

import re
import shutil
from pathlib import Path

import pytest

from tests.commands import rejoinder
from tests.console.running import api_of, saving, write_app

ROOT = Path(__file__).parents[2]
APP = """\
events:
  Paid: {fields: {card: string, amount: double}} # Paid comes from the tills
  Refunded: {extends: Paid}
  Alert: {fields: {card: string, note: optional<string>, cap: double}}
params:
  cap: {type: double, default: 100}
sources:
  tills: {topic: Paid, format: json, type: Paid}
services:
  checks: {rules: [large-sum], from: [tills]}
sinks:
  alerts: {types: [Alert], topic: alerts}
calendars:
  Office: {zone: UTC}
correlations:
  Card: {match: {Paid: card}, expire: 1d}
measures:
  Risk: {key: {card: string}}
actions:
  Tell: {inputs: {card: string}, steps: [{emit: Alert, with: {note: Paid Risk}}]}
patterns:
  Sum:
    inputs: {own: {type: double, default: 1}}
    correlation: Card
    nodes:
      paid: {event: Paid, when: 'sum(Paid.amount) > $cap * $own and Risk[card] < 5 and card != "Risk"'}
      wait: {timer: 1h, calendar: Office, start: paid}
      over: {after: wait, signal: {card: =paid.card}}
rules:
  large-sum: {pattern: Sum, then: [{do: Tell}, {update: Risk, key: {card: =card}, add: 1}]}
  each: {event: Paid, when: amount > $cap, then: [{emit: Alert}]}
"""
QUERY = "CREATE STREAM Big AS SELECT card FROM Paid WHERE amount > $cap * 10; -- of Paid\n"
CASES = """\
a large payment:
  params: {cap: 5}
  objects: {Risk: {c: 1}}
  given:
    - {at: 0s, type: Paid, data: {card: c, amount: 7}}
  expect:
    - {type: Alert, data: {card: c, cap: 5}}
"""


@pytest.fixture
def app(tmp_path):
    write_app(tmp_path / "shop/tests", cases_yaml=CASES)
    return write_app(tmp_path / "shop", app_yaml=APP, big_sql=QUERY)


def contents(app):
    return "".join((app / name).read_text() for name in ("app.yaml", "big.sql", "tests/cases.yaml"))


@pytest.mark.parametrize(
    ("section", "name", "left"),
    [
        ("events", "Paid", ["# Paid comes", "topic: Paid", "note: Paid", "-- of Paid"]),
        ("events", "Alert", []),
        ("measures", "Risk", ["Paid Risk}", '"Risk"']),
        ("correlations", "Card", []),
        ("calendars", "Office", []),
        ("patterns", "Sum", []),
        ("actions", "Tell", []),
        ("rules", "large-sum", []),
        ("sources", "tills", ["from the tills"]),
    ],
)
def test_only_the_uses_change(app, section, name, left):
    wanted = re.sub(rf"\b{name}\b", "Other", contents(app))
    for text in left:
        wanted = wanted.replace(text.replace(name, "Other"), text)
    assert saving(api_of(app), {"section": section, "name": name, "to": "Other"}).status_code == 200
    assert contents(app) == wanted


@pytest.mark.parametrize(
    ("rename", "written"),
    [
        ({"section": "params", "name": "cap"}, "{emit: Alert, with: {cap: =$other}}"),
        ({"section": "events", "name": "Paid", "attribute": "card"}, "{emit: Alert, with: {card: =other}}"),
        ({"section": "events", "name": "Alert", "attribute": "card"}, "{emit: Alert, with: {other: =card}}"),
        ({"section": "measures", "name": "Risk", "attribute": "card"}, "key: {other: =card}"),
    ],
)
def test_a_value_that_was_taken_by_its_name_is_still_passed_on(app, rename, written):
    found = saving(api_of(app), rename | {"to": "other"}).json()
    assert [each["message"] for each in found["findings"] if each["severity"] == "error"] == []
    assert written in contents(app)
    assert rejoinder("test", app).status == 0


@pytest.mark.parametrize(
    "rename",
    [
        {"section": "params", "name": "cap", "to": "own"},
        {"section": "events", "name": "Paid", "to": "Alert"},
        {"section": "events", "name": "Alert", "to": "Big"},
        {"section": "events", "name": "Paid", "attribute": "card", "to": "amount"},
        {"section": "rules", "name": "gone", "to": "other"},
    ],
    ids=str,
)
def test_a_name_that_would_mean_something_else_is_refused(app, rename):
    before = contents(app)
    assert saving(api_of(app), rename).status_code == 409
    assert contents(app) == before


def test_edits_before_and_after_a_rename_and_those_of_others_are_all_kept(app):
    api = api_of(app)
    edits = [
        {"section": "rules", "name": "new", "value": {"event": "Paid", "then": []}, "base": ""},
        {"section": "events", "name": "Paid", "to": "Bought"},
    ]
    [new] = [d for d in api.post("/api/outline", json={"edits": edits}).json()["declarations"] if d["name"] == "new"]
    edits.append({"section": "rules", "name": "new", "value": new["value"] | {"when": "true"}, "base": new["saved"]})
    (app / "more.yaml").write_text("rules: {theirs: {event: Paid, then: []}}\n")
    rules = {each["name"]: each["value"] for each in saving(api, *edits).json()["declarations"]}
    assert (rules["new"], rules["theirs"]["event"]) == ({"event": "Bought", "then": [], "when": "true"}, "Bought")


def test_a_text_file_is_renamed_and_removed_but_not_over_the_change_of_another(app):
    api = api_of(app)
    saving(api, {"section": "files", "name": "big.sql", "to": "large.sql"})
    assert [(path.name, path.read_text()) for path in app.glob("*.sql")] == [("large.sql", QUERY)]
    assert saving(api, {"file": "large.sql", "text": None, "base": "-- older"}).status_code == 409
    assert saving(api, {"file": "large.sql", "text": None, "base": QUERY}).json()["texts"] == []
    assert not list(app.glob("*.sql"))


@pytest.mark.parametrize(
    ("example", "section", "name"), [("metro-fire", "entities", "Platform"), ("metro-fire", "params", "warning_lead")]
)
def test_uses_in_dura_are_carried(tmp_path, example, section, name):
    shutil.copytree(ROOT / "schemas" / example, tmp_path / "schemas" / example)
    app = shutil.copytree(ROOT / "topologies" / example, tmp_path / "topologies" / example)
    assert saving(api_of(app), {"section": section, "name": name, "to": "Other"}).json()["findings"] == []
    assert name not in (app / "fire.dura").read_text()

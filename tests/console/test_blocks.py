"""Tests, pasted samples and remarks, through the API."""

import pytest
from confluent_kafka import KafkaError, KafkaException

from rejoinder.console.kafka_words import in_words
from tests.commands import rejoinder
from tests.console.running import LATE, SHOP, api_of, saving, write_app

ORDER = {"at": "0s", "type": "Ordered", "data": {"order": "007", "customer": "ann", "total": "5"}}


@pytest.fixture
def app(tmp_path):
    return write_app(tmp_path / "shop", app_yaml=SHOP, late_yaml=LATE)


def test_a_trial_becomes_a_test_that_fails_when_a_draft_changes_the_rule(app):
    api = api_of(app)
    case = api.post("/api/case", json={"sample": {"given": [ORDER], "until": "1h"}}).json()
    assert case["expect"] == [
        {"at": "10m", "type": "Email", "data": {"to": "shop@example.com", "text": "Order 007 is late"}}
    ]
    for name in ("late: reported", "again"):
        assert saving(api, {"section": "tests", "name": name, "value": case, "base": ""}).status_code == 200
    assert "2 of 2 cases passed" in rejoinder("test", app).out

    rule = {"section": "rules", "name": "late-orders", "yaml": LATE.split("rules:\n  ")[1].replace("10m", "20m")}
    results = api.post("/api/tests", json={"edits": [rule]}).json()
    assert [line.split()[0] for line in results[0]["differences"]] == ["missing", "unexpected"]

    edits = [
        {"section": "tests", "name": "again", "to": "once more"},
        {"section": "tests", "name": "late: reported", "value": None},
    ]
    saving(api, *edits)
    assert api.post("/api/tests", json={}).json() == [
        {"name": "once more", "file": "tests/cases.yaml", "differences": []}
    ]
    (app / "tests/broken.yaml").write_text("a: [")
    assert api.post("/api/tests", json={}).json()[0]["file"] == "tests/broken.yaml"


@pytest.mark.parametrize(
    "records",
    [
        '{"till": 7, "sum": 1.5, "at": "2026-03-01T10:00:00Z"}\n{"till": 8, "sum": 2, "at": "2026-03-01T10:00:01Z"}',
        '{\n  "till": 7,\n  "sum": 1.5,\n  "at": "2026-03-01T10:00:00Z"\n}',
        "till,sum,at\n7,1.5,2026-03-01T10:00:00Z\n",
    ],
)
def test_pasted_records_give_a_type_and_a_source(app, records):
    found = api_of(app).post("/api/infer", json={"name": "Sale", "records": records}).json()
    assert found["events"] == {"Sale": {"fields": {"till": "long", "sum": "double", "at": "timestamp"}}}
    assert (found["source"]["type"], found["source"]["time"]) == ("Sale", "at")


@pytest.mark.parametrize("records", ["", "{", "[]", "\0", "<a"])
def test_what_is_no_record_is_refused_in_words(app, records):
    refused = api_of(app).post("/api/infer", json={"name": "Sale", "records": records})
    assert (refused.status_code, "No record" in refused.json()["detail"]) == (422, True)


def warnings(app, *edits):
    found = api_of(app).post("/api/outline", json={"edits": edits}).json()["findings"]
    return [each["message"] for each in found if each["severity"] == "warning"]


def test_what_is_seldom_meant_gets_a_remark(app):
    (app / "more.yaml").write_text("""rules:
  mailed: {event: Email, then: []}
  spent: {event: Shipped, when: "Spent[order] > 1", then: []}
""")
    assert warnings(app) == []
    idle = {"event": "Shipped", "when": 'order == "batch-1 "', "then": []}
    assert warnings(app, {"section": "rules", "name": "idle", "value": idle}) == [
        "`idle` has no action, so nothing happens when it fires",
        '`"batch-1 "` ends with a space, so it is not equal to `"batch-1"`',
    ]
    removals = [{"section": "rules", "name": name, "value": None} for name in ("late-orders", "spending")]
    assert sorted(warnings(app, *removals)) == [
        "`mailed` reads Email, which no rule makes any more; `late-orders` did",
        "`spent` reads Spent, which no rule updates any more; `spending` did",
    ]


def test_a_rule_that_feeds_itself_gets_a_remark(app):
    echo = {"event": "Shipped", "then": [{"emit": "Shipped"}]}
    [warning] = warnings(app, {"section": "rules", "name": "echo", "value": echo})
    assert warning.startswith("the rule echo feeds itself")


def test_an_empty_blank_is_not_told_in_the_words_of_yaml(app):
    edit = {"section": "rules", "name": "hasty", "value": {"pattern": "Late", "then": []}}
    findings = api_of(app).post("/api/outline", json={"edits": [edit]}).json()["findings"]
    assert [each["hint"] for each in findings if each["severity"] == "error"] == ["fill it in"]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (KafkaError.UNKNOWN_TOPIC_OR_PART, "A topic of the application is missing"),
        (KafkaError._UNKNOWN_PARTITION, "A broker may be down, or the topic may be missing"),
    ],
)
def test_a_topic_is_called_missing_only_where_kafka_says_so(code, words):
    assert words in in_words(KafkaException(KafkaError(code)))

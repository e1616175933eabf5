"""JSON as loggers write it. `Topic` holds each record to the same outcome on the fast and the general path."""

import json
from random import Random

import pytest

from rejoinder.formats.json_keys import path_of, steps_of
from tests.formats.test_json import one_field
from tests.formats.topics import NEW_YEAR, Topic, message

LOG = "Log: {fields: {level: optional<string>, origin: optional<Origin>}}, Origin: {fields: {line: optional<int>}}"


def source(attributes, settings="type: E"):
    events = f"events: {{E: {{fields: {{{attributes}}}}}, {LOG}}}"
    return Topic(f"{events}\nsources: {{s: {{topic: s, format: json, {settings}}}}}")


@pytest.mark.parametrize("kind", ["int", "optional<int>"])
def test_keys_match_in_any_letter_case(kind):
    topic = source(f"userId: {kind}")
    assert topic.data({"USERID": 1}) == {"userId": 1}
    assert topic.data({"USERID": 1, "userId": 2, "UserID": 3}) == {"userId": 2}
    assert topic.data({"USERID": 1, "UserID": 3}).startswith(
        "`userId`: ambiguous: the record has both `USERID` and `Us"
    )


def test_a_key_that_is_one_attributes_own_fills_no_other():
    assert source("m: optional<int>, M: optional<int>").data({"M": 1}) == {"m": None, "M": 1}


def test_labels_times_keys_envelopes_and_change_events_in_another_case():
    topic = source("n: optional<int>", "type_from: kind, time: at")
    assert topic.read({"Kind": "E", "AT": NEW_YEAR, "N": 1}, milliseconds=0)["time"] == NEW_YEAR
    assert source("n: optional<int>", "").data({"type": "E", "data": {"N": 1}}) == {"n": 1}
    assert source("n: int", "type: E, fields: {n: 'key:id'}").data({}, key='{"ID": 1}') == {"n": 1}
    change = {"op": "c", "source": {}, "before": {"N": 0}, "after": {"N": 1}}
    topic = source("n: optional<int>, was: optional<int>", "type: E, fields: {was: before.n}")
    assert topic.data(change) == topic.data({"schema": None, "payload": change}) == {"n": 1, "was": 0}


@pytest.mark.parametrize(
    "record",
    [
        {"log": {"origin": {"line": 7}}},
        {"log.origin.line": 7},
        {"log": {"level": None}, "log.origin": {"line": 7}},
        {"Log": {"ORIGIN.line": "7"}},
    ],
)
def test_dotted_and_nested_keys_mix(record):
    assert source("n: optional<int>", "type: E, fields: {n: log.origin.line}").data(record) == {"n": 7}
    assert source("log: Log").data(record) == {"log": {"level": None, "origin": {"line": 7}}}


@pytest.mark.parametrize("key", ["a.b", "a[0]", "", 'say "x"', "it's", "$", "a]", '["a"]'])
def test_any_key_can_be_named(key):
    path = path_of(("tags", key))
    assert steps_of(path) == ("tags", key)
    topic = source("n: int", f"type: E, fields: {{n: {json.dumps(path)}}}")
    assert topic.data({"tags": {"a": {"b": 0}, key: 1}}) == {"n": 1}


@pytest.mark.parametrize(
    ("kind", "given", "held"),
    [
        ("long", "9223372036854775807", 2**63 - 1),
        ("double", " -1.5e3", -1500.0),
        ("optional<double>", "NaN", None),
        ("optional<int>", "", None),
        ("string", 4625, "4625"),
        ("boolean", "True", True),
        ("boolean", 0, False),
        ("list<string>", "a", ["a"]),
        ("list<int>", "7", [7]),
        ("map<string,list<string>>", {"a": 1}, {"a": ["1"]}),
        ("timestamp", "1767225600", NEW_YEAR),
        ("duration", "PT1H30M", 5400),
        ("duration", "1.00:00:01.5", 86401.5),
    ],
)
def test_a_value_with_one_reading_is_read(kind, given, held):
    assert repr(one_field(kind).data({"v": given})) == repr({"v": held})


@pytest.mark.parametrize(
    ("kind", "given"), [("int", "1.5"), ("int", ""), ("double", "1,234"), ("string", 1.10), ("boolean", 2)]
)
def test_other_values_are_refused(kind, given):
    assert one_field(kind).data({"v": given}).startswith("`v`: expected")


@pytest.mark.parametrize("settings", ["type: E", "type_from: kind", ""])
def test_other_spellings_take_the_fast_path(settings, monkeypatch):
    topic = source("n: int, note: optional<string>, level: optional<string>", f"fields: {{n: a.n}}, {settings}")
    record = {"KIND": "E", "A.N": "1", "Level": "warn", "other": {}}
    records = [message(record if settings else {"type": "E", "time": NEW_YEAR, "data": record})] * 20
    monkeypatch.setattr(topic.decoder, "read_general", None)
    assert [event[3:] for event in topic.decoder.decode(0, records).events] == [(1, None, "warn")] * 20


KEYS = ["a", "A", "b", "B", "a.b", "A.b", "a.b.c", "b.c", "c", "C", "x", "kind", "KIND", "source", "op", "after"]


def random_object(random, depth=0):
    def value():
        return random_object(random, depth + 1) if depth < 2 and random.random() < 0.5 else random.choice([1, 2, "3"])

    return {key: value() for key in random.sample(KEYS, random.randrange(4))}


@pytest.mark.parametrize("seed", range(25))
def test_the_paths_agree_on_any_mix_of_spellings(seed):
    random = Random(seed)
    kinds = ["int", "optional<int>", "optional<int>", "'optional<map<string,int>>'"]
    paths = random.sample(["a", "A", "a.b", "a.b.c", "b.c", "c", "source.c"], 2)
    attributes = f"p: {random.choice(kinds)}, q: {random.choice(kinds[1:])}"
    settings = random.choice(["type: E", "type: E", "type_from: kind, types: {'1': E, '2': E}"])
    topic = source(attributes, f"{settings}, fields: {{p: {paths[0]}, q: {paths[1]}}}")
    outcomes = [topic.data(random.choice([{"kind": 1}, {"Kind": 1}]) | random_object(random)) for _ in range(400)]
    assert any(isinstance(outcome, dict) for outcome in outcomes) or "p: int" in attributes

"""JSON records on a topic. `Topic` holds each to the same outcome on the fast and the general path."""

import base64
import json
import struct
import time

import pytest

from tests.formats.topics import NEW_YEAR, SKIPPED, Topic, message

EVENTS = """
events:
  Order: {fields: {ref: string, total: double, note: optional<string>}}
  Refund: {fields: {ref: string}}
"""
ORDER = {"ref": "a", "total": 2.5, "note": None}
LATER = "2026-03-01T10:00:00Z"


def orders(settings):
    return Topic(EVENTS + f"sources: {{s: {{topic: s, format: json, {settings}}}}}")


def one_field(kind):
    return Topic(f"events: {{E: {{fields: {{v: '{kind}'}}}}}}\nsources: {{s: {{topic: s, format: json, type: E}}}}")


@pytest.mark.parametrize(
    ("kind", "given", "held"),
    [
        ("int", "7.0", 7),
        ("long", "9223372036854775807", 2**63 - 1),
        ("double", "7", 7.0),
        ("optional<double>", "NaN", None),
        ("decimal(30,2)", "12345678901234567890.10", "12345678901234567890.10"),
        ("decimal(5,2)", '"1.5"', "1.50"),
        ("bytes", '"AAE="', "AAE="),
        ("timestamp", '"2026-01-01T01:00:00.5+01:00"', "2026-01-01T00:00:00.500Z"),
        ("timestamp", "1767225600000", NEW_YEAR),
        ("duration", "1.5", 1.5),
        ("duration", '"1h30m"', 5400),
        ("date", '"2026-03-01"', "2026-03-01"),
        ("date", '"1 Mar 2026"', "2026-03-01"),
        ("date", "20454", "2026-01-01"),
        ("uuid", '"0F8FAD5B-D9CB-469F-A165-70867728950E"', "0f8fad5b-d9cb-469f-a165-70867728950e"),
        ("map<int,list<string>>", '{"1": ["a"]}', {"1": ["a"]}),
        ("optional<string>", '{"string": "as Avro tools write it"}', "as Avro tools write it"),
    ],
)
def test_values(kind, given, held):
    assert repr(one_field(kind).data(f'{{"v": {given}}}')) == repr({"v": held})


@pytest.mark.parametrize(
    ("kind", "given", "cause"),
    [
        ("int", "2147483648", "`v`: the number overflows int"),
        ("int", "1.5", "`v`: expected a whole number, found 1.5"),
        ("int", "true", "`v`: expected a whole number, found true"),
        ("double", '"warm"', "`v`: expected a number, found 'warm'"),
        ("double", "1e999", "`v`: expected a finite number, found 1E+999"),
        ("string", "null", "`v`: expected string, found null"),
        ("string", r'"\ud800"', r"`v`: expected text in UTF-8, found '\ud800'"),
        ("decimal(5,2)", "1.005", "`v`: 1.005 has more than 2 decimal places"),
        ("decimal(5,2)", "1000", "`v`: the number overflows decimal(5,2)"),
        ("date", "20261301", "`v`: expected a date such as 2026-03-01, found 20261301"),
        ("list<int>", '[1, "x"]', "`v[1]`: expected a whole number, found 'x'"),
        ("int", "", "not JSON: expecting value at character 7"),
        ("int", "9" * 5000, "a number in the record has too many digits"),
        ("list<int>", "[" * 100_000, "the record is nested more than 64 deep"),
        ("string", '"' + "x" * 1_000_000 + '"', "the record is larger than 1,000,000 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_values(kind, given, cause):
    assert one_field(kind).data(f'{{"v": {given}}}') == cause


def test_a_recursive_type_is_read_up_to_the_limit():
    topic = one_field("optional<E>")
    assert isinstance(topic.data('{"v":' * 60 + "null" + "}" * 60), dict)
    assert topic.data('{"v":' * 70 + "null" + "}" * 70) == "`v`: the record is nested more than 64 deep"


def test_an_envelope_gives_type_time_and_id_and_else_the_record_does():
    topic = orders("")
    whole = {"type": "Order", "time": LATER, "id": "e7", "data": ORDER}
    assert topic.read(whole) == whole
    assert topic.read({"type": "Order", "data": ORDER | {"other": 1}}) == whole | {"time": NEW_YEAR, "id": "s-0-7"}
    assert topic.read({"type": "Oder"}) == "there is no event type 'Oder'; did you mean `Order`?"
    assert topic.read({"type": "Order", "data": {"ref": "a"}}) == "`total`: missing, and Order requires it"
    assert topic.read([whole]) == "the record is not a JSON object"


def test_time_and_id_come_from_the_first_place_that_has_them():
    events = "events: {E: {fields: {at: optional<timestamp>, ref: optional<long>}, time: at, id: ref}}\n"
    topic = Topic(events + "sources: {s: {topic: s, format: json}}")
    envelope = {"type": "E", "time": LATER, "id": "outer"}
    inner = topic.read(envelope | {"data": {"at": "2026-02-02T00:00:00Z", "ref": 5}})
    assert (inner["time"], inner["id"]) == ("2026-02-02T00:00:00Z", "5")
    assert topic.read(envelope | {"data": {}}).items() >= envelope.items()
    named = Topic(events + "sources: {s: {topic: s, format: json, type: E, time: sent}}")
    assert named.read({"at": NEW_YEAR, "sent": LATER})["time"] == LATER
    assert named.read({}) == "`sent`: missing, and it should hold the event's time"
    unnamed = Topic("events: {E: {fields: {at: timestamp}}}\nsources: {s: {topic: s, format: json, type: E}}")
    assert unnamed.read({"at": LATER})["time"] == NEW_YEAR


@pytest.mark.parametrize(
    ("rule", "given", "result"),
    [
        ("", 1772359200, LATER),
        ("", "1772359200000", LATER),
        ("", 1772359200.25, "2026-03-01T10:00:00.250Z"),
        ("", 1772359200000000000, LATER),
        ("unit: ms", -1000, "1969-12-31T23:59:59Z"),
        ("", 600, "`at`: the number 600 is not a time in the years 2000 to 2100, so it needs a `unit`"),
        ("unit: s", 10**18, "`at`: the time is outside the years 1 to 9999"),
        ("", "2026/03/01 10:00:00.000", LATER),
        ("", "Sun, 01 Mar 2026 10:00:00 GMT", LATER),
        ("", "25.03.2026 10:00", "2026-03-25T10:00:00Z"),
        ("", "01.03.2026 10:00", "`at`: '01.03.2026 10:00' could be day-first or month-first"),
        ("format: '%d.%m.%Y %H:%M', zone: Europe/Vienna", "01.03.2026 11:00", LATER),
        ("zone: Europe/Vienna", "2026-07-01 12:00", "2026-07-01T10:00:00Z"),
        ("zone: Europe/Vienna", "2026-03-01T05:00:00-05:00", LATER),
        ("format: '%d.%m.%Y'", "tomorrow", "`at`: 'tomorrow' is not a time in the format '%d.%m.%Y'"),
    ],
)
def test_times_never_depend_on_the_hosts_zone(rule, given, result):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        outcome = orders(f"type: Order, time: {{field: at, {rule}}}").read(ORDER | {"at": given})
    time.tzset()
    assert (outcome if isinstance(outcome, str) else outcome["time"]).partition(";")[0] == result


def test_labels_choose_the_type_and_others_are_skipped():
    topic = orders("type_from: meta.kind, types: {placed: Order, '2': Refund}")
    assert topic.read(ORDER | {"meta": {"kind": "placed"}})["type"] == "Order"
    assert topic.read(ORDER | {"meta": {"kind": 2}})["type"] == "Refund"
    assert topic.read({"meta": {"kind": "viewed"}}) == SKIPPED
    assert topic.read(ORDER) == "`meta.kind`: missing, and it should name the event's type"


def test_paths_reach_into_objects_and_lists_and_names_may_hold_dots():
    topic = orders("type: Order, fields: {ref: 'lines[1].sku', total: sum.net}")
    assert topic.data({"lines": [{}, {"sku": "a"}], "sum": {"net": 2.5}}) == ORDER
    assert topic.data({"lines": [{}, {"sku": "a"}], "sum.net": 2.5}) == ORDER
    assert topic.data({"lines": []}) == "`ref`: missing, and Order requires it (read from `lines[1].sku`)"


def test_keys_and_headers():
    topic = orders("type_from: 'header:kind', time: 'header:at', fields: {ref: key, total: 'header:sum'}")
    event = topic.read({}, key="a", headers={"kind": "Order", "sum": "2.5", "at": LATER})
    assert (event["type"], event["time"], event["data"]) == ("Order", LATER, ORDER)
    assert (
        orders("type: Order, fields: {ref: 'key:order.ref'}").data({"total": 2.5}, key='{"order":{"ref":"a"}}') == ORDER
    )


@pytest.mark.parametrize(
    "key", [b"300", struct.pack(">i", 300), struct.pack(">q", 300), b'{"schema":{},"payload":300}']
)
def test_a_whole_number_in_a_key_may_be_text_or_as_java_writes_it(key):
    topic = Topic("events: {E: {fields: {n: long}}}\nsources: {s: {topic: s, format: json, type: E, fields: {n: key}}}")
    assert topic.data({}, key=key) == {"n": 300}


@pytest.mark.parametrize("settings", ["", "type: Order", "types: {com.shop.placed: Order}"])
def test_cloud_events_in_both_modes(settings):
    topic = orders(settings)
    context = {"specversion": "1.0", "source": "/shop", "id": "e7", "time": LATER}
    context["type"] = "com.shop.placed" if settings else "Order"
    expected = {"type": "Order", "time": LATER, "id": "e7", "data": ORDER}
    assert topic.read(context | {"data": ORDER}, headers={"content-type": "application/cloudevents+json"}) == expected
    assert topic.read(context | {"data_base64": base64.b64encode(json.dumps(ORDER).encode()).decode()}) == expected
    binary = {f"ce_{name}": value for name, value in context.items()}
    assert topic.read(ORDER, headers=binary) == expected
    both = binary | {"ce_id": "stale", "content-type": "Application/CloudEvents+JSON; charset=UTF-8"}
    assert topic.read(context | {"data": ORDER}, headers=both) == expected


def test_a_bad_record_or_a_tombstone_costs_a_batch_nothing_else():
    records = [message(value) for value in (ORDER, b"\xff", None, ORDER | {"ref": "b"})]
    for offset, record in enumerate(records):
        record.position = offset
    decoded = orders("type: Order").decoder.decode(3, records)
    assert [event[2:4] for event in decoded.events] == [("s-3-0", "a"), ("s-3-3", "b")]
    assert (decoded.offsets, decoded.skipped, [record for record, _ in decoded.rejected]) == ([0, 3], 1, [records[1]])

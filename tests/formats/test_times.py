"""Times as logs write them, on a topic and in files."""

import json
import os
from datetime import UTC, datetime
from random import Random

import pytest

from rejoinder.formats import responses
from rejoinder.formats.publishing import writer
from rejoinder.formats.time_context import Trail
from rejoinder.model.problems import InvalidApplication
from rejoinder.model.times import format_time, parse_time
from tests.commands import rejoinder
from tests.formats.topics import NEW_YEAR, Topic, message

TEN = "2026-03-01T10:00:00Z"
FIRST, LAST = "0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"


def source(rule="", kind="optional<timestamp>", own="{}"):
    return Topic(
        f"events: {{E: {{fields: {{v: '{kind}'}}}}}}\n"
        f"sources: {{s: {{topic: s, format: json, type: E, time: {{field: at, {rule}}}, fields: {{v: {own}}}}}}}"
    )


def time_of(topic, written, **more):
    outcome = topic.read({"at": written}, **more)
    return outcome if isinstance(outcome, str) else outcome["time"]


def value_of(topic, written):
    outcome = topic.data({"at": NEW_YEAR, "v": written})
    return outcome if isinstance(outcome, str) else outcome["v"]


def stamp(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


SPELLINGS = """
[01/Mar/2026:03:00:00 -0700]
01/Mar/2026:10:00:00 +0000
[Sun Mar 01 10:00:00.000000 2026]
/Date(1772359200000)/
/Date(1772359200000+0100)/
2026-03-01T11:00:00.0000001+01:00
2026-03-01 10:00:00,000
2026-03-01 10:00:00:000
2026-03-01 11:00:00 CET
2026-03-01 05:00:00 EST
2026-03-01 11:00:00 +0100 CET m=+0.001
2026-03-01 11:00:00 +01
2026-03-01 11:00 UTC+1
2026-03-01 05:00 (UTC\u221205:00)
2026-03-01 15:30:00 GMT+5:30
2026-03-01 11:00:00 Europe/Vienna
2026-03-01T11:00+01:00[Europe/Vienna]
Sun Mar 01 2026 11:00:00 GMT+0100 (Central European Standard Time)
Sun Mar  1 19:00:00 JST 2026
Sun Mar 01 10:00:00 +0000 2026
Sun Mar 1 11:00:00 2026 +0100
Sun, 01 Mar 2026 02:00:00 PST
Mar 1, 2026 @ 10:00:00.000
March 1st, 2026 at 10:00 a.m.
01-Mar-2026 10:00:00.000
01MAR2026:10:00:00
202603011000
20260301100000
20260301100000000
20260301100000.0Z
20260301110000+0100
20260301T100000Z
20260301_100000
20260301-10:00:00.000
"""


def test_spellings():
    topic = source()
    for written in [*SPELLINGS.strip().splitlines(), 20260301100000]:
        assert (time_of(topic, written), value_of(topic, written)) == (TEN, TEN), written


@pytest.mark.parametrize(
    ("rule", "written", "result"),
    [
        ("", "2026-03-01 04:00:00 CST", "`CST` is ambiguous; give the source's `time` a `zone`"),
        ("zone: Europe/Vienna", "2026-03-01 15:30:00 IST", "`IST` is ambiguous"),
        ("", "2026-03-01 10:00:00 XYZ", "`XYZ` is not a known abbreviation"),
        ("zone: America/Chicago", "2026-03-01 04:00:00 CST", TEN),
        ("zone: Asia/Shanghai", "2026-03-01 18:00:00 CST", TEN),
        ("zone: Asia/Manila", "2026-03-01 18:00:00 PST", TEN),
        ("zone: Asia/Riyadh", "2026-03-01 13:00:00 AST", TEN),
        ("zone: Europe/Berlin", "2026-10-25 02:30:00 CEST", "2026-10-25T00:30:00Z"),
        ("zone: Europe/Berlin", "2026-10-25 02:30:00 CET", "2026-10-25T01:30:00Z"),
        ("zone: Europe/Vienna", 20260301110000, TEN),
        ("format: '%d.%m.%Y %H:%M %Z', zone: Asia/Kolkata", "01.03.2026 15:30 IST", TEN),
        ("format: '%d.%m.%Y %H:%M:%S.%f'", "01.03.2026 10:00:00.0000009", TEN),
        ("", "9999-12-31T23:59:59Z", "stands for no date, and cannot be an event's time"),
        ("unit: s", -62135596800, "stands for no date, and cannot be an event's time"),
        ("", "0000-00-00 00:00:00", "stands for no date"),
    ],
)
def test_zones_and_guards(rule, written, result):
    assert result in time_of(source(rule), written)


@pytest.mark.parametrize(
    ("written", "held"),
    [
        ("0001-01-01T00:00:00+01:00", FIRST),
        ("/Date(-62135596800000)/", FIRST),
        ("-infinity", FIRST),
        ("9999-12-31 23:59:59.9999999", LAST),
        (253402300799000, "9999-12-31T23:59:59Z"),
        (0, "1970-01-01T00:00:00Z"),
        ("0000-00-00", None),
        ("0000-00-00 00:00:00", None),
        ("00000000", None),
    ],
)
def test_values_for_no_date(written, held):
    assert value_of(source("zone: America/New_York"), written) == held


@pytest.mark.parametrize(
    ("rule", "kind", "own", "written", "held"),
    [
        ("unit: ms", "timestamp", "{}", 1772359200, TEN),
        ("unit: ms", "timestamp", "{}", 157766400000, "1975-01-01T00:00:00Z"),
        ("unit: ms", "timestamp", "{unit: us}", 157766400000000, "1975-01-01T00:00:00Z"),
        ("", "timestamp", "{unit: ms}", 2678400000, "1970-02-01T00:00:00Z"),
        ("zone: Asia/Tokyo", "timestamp", "{format: '%d.%m.%y %H'}", "01.03.26 19", TEN),
        ("zone: Asia/Tokyo", "timestamp", "{zone: Europe/Vienna}", "2026-03-01 11:00", TEN),
        ("", "duration", "{unit: us}", 3600000000, 3600),
        ("", "duration", "{unit: ms}", "1500", 1.5),
        ("", "date", "{format: '%m/%d/%Y'}", "03/01/2026", "2026-03-01"),
        ("", "date", "{unit: ms, zone: Asia/Tokyo}", 1772290800000, "2026-03-01"),
    ],
)
def test_an_attribute_may_have_its_own_unit_format_or_zone(rule, kind, own, written, held, tmp_path):
    topic = source(rule, kind, own)
    assert value_of(topic, written) == held
    assert topic.read_file(tmp_path / "a.csv", f"at,v\n{NEW_YEAR},{written}\n")[0][0]["data"] == {"v": held}
    event = topic.outcome(message({"at": NEW_YEAR, "v": written}))
    published = writer(topic.source, topic.application)(event)
    assert topic.data(published.value) == {"v": held}


@pytest.mark.parametrize(("rule", "count"), [("", 157766400), ("unit: ms", 157766400), ("unit: ms", 157766400000000)])
def test_a_count_with_two_readings_is_not_guessed(rule, count):
    assert "give the attribute a `unit` in the source's `fields`" in value_of(source(rule), count)


def test_asyncapi_describes_an_attributes_own_unit(tmp_path):
    (tmp_path / "app.yaml").write_text(
        "name: shop\nevents: {E: {fields: {took: duration}}}\n"
        "sources: {s: {topic: s, format: json, type: E, fields: {took: {unit: ms}}}}"
    )
    channels = json.loads(rejoinder("asyncapi", tmp_path, "--json").out)["channels"].values()
    [[described]] = [channel["messages"].values() for channel in channels if channel["address"] == "s"]
    assert described["payload"]["properties"]["took"] == {"type": "number", "description": "In ms"}


def test_only_times_take_a_unit():
    with pytest.raises(InvalidApplication, match="`unit` does not go with `v`, which is long"):
        source("", "long", "{unit: ms}")


@pytest.mark.parametrize("rule", ["", "format: '%b %d %H:%M:%S'"])
@pytest.mark.parametrize(
    ("date", "lines", "days"),
    [
        ("2026-01-01T00:00:05", ["Dec 31 23:59:58", "Jan  1 00:00:02"], ["2025-12-31", "2026-01-01"]),
        ("2025-12-31T23:59:59", ["Dec 31 23:59:58", "Jan  1 00:00:02"], ["2025-12-31", "2026-01-01"]),
        ("2024-03-02T00:00:00", ["Feb 28 10:00:00", "Feb 29 10:00:00"], ["2024-02-28", "2024-02-29"]),
    ],
)
def test_a_missing_year_comes_from_the_records_timestamp_or_the_files(rule, date, lines, days, tmp_path):
    topic = source(rule)
    assert [time_of(topic, line, milliseconds=int(stamp(date) * 1000))[:10] for line in lines] == days
    assert days_in_file(topic, tmp_path, date, lines) == days


def days_in_file(topic, folder, date, lines):
    path = folder / "syslog.csv"
    path.write_text("at,v\n" + "".join(f"{line},{line}\n" for line in lines))
    os.utime(path, (stamp(date), stamp(date)))
    events, problems = topic.read_file(path)
    assert not problems and all(event["data"]["v"] == event["time"] for event in events)
    return [event["time"][:10] for event in events]


@pytest.mark.parametrize(
    ("lines", "days"),
    [
        (["Feb 28", "Feb 29", "Mar 1"], ["2024-02-28", "2024-02-29", "2024-03-01"]),
        (["Jun 14", "Jun 18"], ["2024-06-14", "2024-06-18"]),
        (["Jan 5", "Aug 1", "Feb 2"], ["2024-01-05", "2024-08-01", "2025-02-02"]),
    ],
)
def test_the_years_of_a_file_keep_its_order(lines, days, tmp_path):
    assert days_in_file(source(), tmp_path, "2025-06-15", [f"{line} 10:00:00" for line in lines]) == days


# Vienna's clocks, and UTC
AUTUMNS = {
    "sparse": ("01:50 02:10 02:50 02:20 03:10", "23:50 00:10 00:50 01:20 02:10"),
    "hourly": ("01:00 02:00 02:00 03:00", "23:00 00:00 01:00 02:00"),
    "two meters": ("01:00 01:00 02:00 02:00 02:00 02:00", "23:00 23:00 00:00 00:00 01:00 01:00"),
    "disorder": ("02:31 02:30 02:30 02:59 02:00 02:58 02:01", "00:31 00:30 00:30 00:59 01:00 00:58 01:01"),
    "straggler": ("02:59 02:10 01:40 02:11", "00:59 01:10 23:40 01:11"),
    "newest first": ("03:00 02:30 02:00 02:30 02:00 01:30", "02:00 01:30 01:00 00:30 00:00 23:30"),
}


@pytest.mark.parametrize("name", AUTUMNS)
def test_the_order_of_records_tells_the_passes_of_a_repeated_hour(name, tmp_path):
    written, expected = (clocks.split() for clocks in AUTUMNS[name])
    records = [{"at": f"2025-10-26 {clock}", "v": f"2025-10-26 {clock}"} for clock in written]
    for size in (1, 2, 3, 100):
        decoder = source("zone: Europe/Vienna").decoder
        batches = (list(map(message, records[start : start + size])) for start in range(0, len(records), size))
        events = [event for batch in batches for event in decoder.decode(0, batch).events]
        assert [format_time(event[1])[11:16] for event in events] == expected
        assert [event[3] for event in events] == [event[1] for event in events]
    for text in ("\n".join(map(json.dumps, records)) + "\n", "at\n" + "\n".join(record["at"] for record in records)):
        events, _ = source("zone: Europe/Vienna").read_file(tmp_path / "log", text)
        events.sort(key=lambda event: event["id"])
        assert [event["time"][11:16] for event in events] == expected


def test_a_trail_does_not_depend_on_batches():
    random, singly, batched = Random(1), Trail(), Trail()
    for _ in range(500):
        events = [("E", random.choice([1, 1, 1, 2, 3])) for _ in range(random.randrange(12))]
        for event in events:
            singly = singly.then(event[1])
        batched = batched.then_all(events)
        assert batched == singly


@pytest.mark.parametrize("form", ["envelope", "json", "avro", "xml", "protobuf"])
def test_every_sink_writes_the_first_and_the_last_time(form):
    topic = Topic(
        "events: {E: {fields: {since: timestamp, until: timestamp, days: list<date>}}}\n"
        f"sources: {{s: {{topic: s, format: json, type: E}}}}\nsinks: {{o: {{topic: o, types: [E], format: {form}}}}}"
    )
    data = {"since": FIRST, "until": LAST, "days": ["0001-01-01", "9999-12-31"]}
    sink = topic.compiled.program.sinks["o"]
    written = responses.encoder(sink, topic.application)(topic.outcome(message(data)))
    back = responses.reader(sink, topic.application)(message(written, headers={"ce_type": "E"}))
    assert json.loads(back)["data"] == data


def test_values_for_no_date_in_arithmetic_text_and_timers(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/app.yaml").write_text("""
events:
  Contract: {fields: {n: int, since: timestamp, until: timestamp}}
  Told: {fields: {text: string, span: duration, notice: timestamp}}
  Ended: {fields: {}}
correlations: {One: {match: {Contract: n}, expire: 1d}}
rules:
  tell:
    event: Contract
    when: until + 30d > time() and since - 1d < time()
    then:
      - emit: Told
        with:
          text: =format_time(since, "%Y-%m-%d", "America/Adak") + " " + until + " " + hour(until, "Asia/Tokyo")
          span: =until - since
          notice: =until - 30d
  end:
    pattern:
      correlation: One
      nodes: {made: {event: Contract}, due: {timer: =made.until, start: made}, over: {after: due, signal: {}}}
    then: [{emit: Ended}]
""")
    data = {"n": 1, "since": FIRST, "until": "9999-12-31T23:59:59Z"}
    (tmp_path / "in.jsonl").write_text(json.dumps({"type": "Contract", "time": NEW_YEAR, "data": data}))
    done = rejoinder("run", tmp_path / "app", tmp_path / "in.jsonl", "--until", "+1h")
    assert (done.status, "1 timer still pending" in done.err) == (0, True), done.err
    assert [envelope["data"] for envelope in done.envelopes] == [
        {"text": "0001-01-01 9999-12-31T23:59:59Z 23", "span": 315537897599, "notice": "9999-12-01T23:59:59Z"}
    ]


def test_a_date_with_an_offset_is_the_start_of_that_day_there():
    assert parse_time("2026-03-01+01:00") == parse_time("2026-02-28T23:00:00Z")

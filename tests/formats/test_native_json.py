"""The native reader beside the general path, on random sources and records. `PROPERTY_SEEDS=2000` runs more."""

import json
import sys
from collections import Counter
from random import Random

import pytest

from rejoinder.formats.json.fast import FastJson
from rejoinder.formats.json.layouts import layout_of
from rejoinder.formats.json_keys import steps_of
from rejoinder.formats.layouts import Reading
from rejoinder.model.values import BadValue
from rejoinder.native import EventReader
from tests.formats.mutations import ODD_VALUES, spoil_bytes
from tests.formats.topics import NEW_YEAR, NEW_YEAR_MS, Topic, message
from tests.properties.cases import seeds

NUMBERS = ["0", "-0", "-0.0", "7", "1.0", "1e2", "0.1", "2147483647", "2147483648", "-9223372036854775808", "1e309"]
NUMBERS += [
    "9007199254740993",
    "18446744073709551616",
    "4.9e-324",
    "1e-9999999999999999",
    "1e99999999999999999999",
    "9" * 5000,
]
NUMBERS += ["1e9999999999999999", "0.00000000000000000001e-999999999999999"]
TIMES = [NEW_YEAR, "2026-10-25 02:30:00", "2026-01-01T00:00:00.1234567-01:30", "2026-01-01 00:00:00.5+23:59"]
TIMES += ["1969-12-31T23:59:59.9999999999Z", "2016-12-31T23:59:60Z", "0001-01-01T12:00:00Z", "2026-01-01t00:00:00z"]
TIMES += [NEW_YEAR_MS, NEW_YEAR_MS // 1000, str(NEW_YEAR_MS), 0, -1, 20260301, "01.02.2026", "Jan 1 00:00:00"]
TEXTS = ['"a"', '""', '"Größe"', r'"\u00e9\n\ud83d\ude00"', "12"]
WRITTEN = {  # JSON that is likely to fit each type
    "int": NUMBERS[:8],
    "long": NUMBERS,
    "double": NUMBERS,
    "decimal(20,2)": NUMBERS[:9],
    "boolean": ["true", "false", '"true"'],
    "string": TEXTS,
    "timestamp": [json.dumps(time) for time in TIMES],
    "date": ['"2026-01-01"', "20454"],
    "duration": ['"5s"', "1.5"],
    "list<double>": ["[]", "[1, 2.5]", '[1, "2"]', "3"],
    "list<timestamp>": [json.dumps(TIMES[:4]), json.dumps(TIMES[:1])],
    "map<string,int>": ["{}", '{"a": 1, "b": 2, "a": 3}', '{"a": "x", "a": 1}'],
    "map<int,string>": ['{"1": "a"}'],
    "Part": ['{"n": 1}', '{"N": 1, "x": 2}', "{}"],
}
PATHS = ["a.b", "A.b", "x", "X", "a.c.0", "$.größe", "a['b.c']", "id", "time", "strasse", "list[1].n"]
RULES = ["unit: s", "unit: ns", "zone: Europe/Vienna", "format: '%d.%m.%Y'"]
STRAYS = ["a", "A", "p.n", "P", "q", "straße", "名", "", "op", "source", "after", "specversion", "data", "$.größe"]


class Case:
    """A source, and the paths at which its records should hold values of which types."""

    def __init__(self, random):
        self.random = random
        self.kinds = {name: random.choice([*WRITTEN, "timestamp", "string"]) for name in "pqr"}
        self.places = {name: random.choice(PATHS) for name in self.kinds if random.random() < 0.4}
        self.wanted = {self.places.get(name, name): kind for name, kind in self.kinds.items()}
        self.form = random.choice(["type: E", "type_from: kind", "type_from: kind, types: {'1': E, E: E}", "", ""])
        settings = [self.form, f"fields: {{{', '.join(map(self._field, self.places))}}}", self._time()]
        self.text = f"events: {{E: {self._event_type()}, Part: {{fields: {{n: optional<int>}}}}}}\n"
        self.text += f"sources: {{s: {{topic: s, format: json, {', '.join(filter(None, settings))}}}}}"

    def _field(self, name):
        path = json.dumps(self.places[name])
        has_rule = self.kinds[name] == "timestamp" and self.random.random() < 0.5
        return f"{name}: {{field: {path}, {self.random.choice(RULES)}}}" if has_rule else f"{name}: {path}"

    def _time(self):
        if self.random.random() < 0.6:
            return ""
        path = self.random.choice(["at", *(path for path, kind in self.wanted.items() if kind == "timestamp")])
        self.wanted[path] = "timestamp"
        return f"time: {{field: {json.dumps(path)}, {self.random.choice([*RULES, '', ''])}}}"

    def _event_type(self):
        chance = self.random.random
        declared = {"fields": {n: f"optional<{kind}>" if chance() < 0.7 else kind for n, kind in self.kinds.items()}}
        declared["fields"] |= {f"never{n}": "optional<int>" for n in range(self.random.choice([0, 12]))}  # for an index
        for role, kinds in (("time", ("timestamp", "long")), ("id", ("string", "long"))):
            if (names := [name for name, kind in self.kinds.items() if kind in kinds]) and chance() < 0.3:
                declared[role] = names[0]
        return json.dumps(declared)

    def _value(self, kind):
        random = self.random
        return json.dumps(random.choice(ODD_VALUES)) if random.random() < 0.08 else random.choice(WRITTEN[kind])

    def _member(self, steps, value):
        """With the steps nested or joined by dots, in any letter case."""
        random = self.random
        taken = 1 if random.random() < 0.8 else random.randint(1, len(steps))
        key, rest = ".".join(steps[:taken]), steps[taken:]
        if rest and rest[0].isdigit():
            item = f"{{{self._member(rest[1:], value)}}}" if rest[1:] else value
            value = f"[{'null, ' * int(rest[0])}{item}]"
        elif rest:
            value = f"{{{self._member(rest, value)}}}"
        key = key.swapcase() if random.random() < 0.15 else key
        return f"{json.dumps(key, ensure_ascii=random.random() < 0.2)}: {value}"

    def record(self):
        random = self.random
        wanted = [pair for pair in self.wanted.items() for _ in range(random.choice([0, 1, 1, 1, 1, 1, 1, 2]))]
        members = [self._member(steps_of(path), self._value(kind)) for path, kind in wanted]
        members += [f'"{key}": {self._value("Part")}' for key in random.sample(STRAYS, random.choice([0, 0, 1, 6]))]
        members += [f'"filler{n}": 0' for n in range(random.choice([0, 12]))]  # a large object gets an index
        label = random.choice(['"E"'] * 12 + ["1", '"F"', '""', "null", "true"])
        members.append(self._member(["kind"], label))
        random.shuffle(members)
        if not self.form:
            members = [f'"data": {{{",".join(members)}}}', f'"type": {label}']
            members += [f'"time": {self._value("timestamp")}', f'"id": {self._value("string")}'][: random.randrange(3)]
            random.shuffle(members)
        data = f"{{{', '.join(members)}}}".encode()
        return spoil_bytes(random, data) if random.random() < 0.1 else data


def reader_of(layout):
    return EventReader().with_frame(b"", layout)


def general(topic, record):
    try:
        return topic.decoder.read_general(record, "s-0-7") or ()
    except BadValue as error:
        return str(error)


def compare(seed):
    """Returns how many good records the native reader took, and how many it left."""
    case = Case(Random(seed))
    topic, ends = Topic(case.text), Counter()
    records = [message(case.record(), milliseconds=case.random.choice([NEW_YEAR_MS] * 9 + [None])) for _ in range(300)]
    events = reader_of(layout_of(topic.source)).read_all([r.value() for r in records], "s-0-", [7] * 300, records)
    for record, event in zip(records, events, strict=True):
        expected = general(topic, record)
        assert event is None or repr(event) == repr(expected), (case.text, record.value())
        ends[event is not None] += not isinstance(expected, str)
    return ends


def test_what_it_takes_is_what_the_general_path_gives_and_it_takes_most():
    ends = sum(map(compare, seeds(25)), Counter())
    assert ends[True] > 2 * ends[False] > 0


def typed(attributes):
    return Topic(f"events: {{E: {{fields: {{{attributes}}}}}}}\nsources: {{s: {{topic: s, format: json, type: E}}}}")


def test_every_letter_that_folds_to_ascii_finds_its_attribute():
    letters = [letter for letter in map(chr, range(128, sys.maxunicode + 1)) if letter.casefold().isascii()]
    topic = typed(", ".join({f"x{letter.casefold()}: optional<int>" for letter in letters}))
    for letter in letters:
        assert topic.data({f"x{letter}": 1})[f"x{letter.casefold()}"] == 1


def test_the_usual_spellings_need_no_python():
    topic = typed("n: long, x: double, at: timestamp, tags: 'map<string,list<string>>', note: optional<string>")
    layout = layout_of(topic.source)
    fields = layout.types.types[0].attributes
    fields[:] = [field._replace(reading=Reading(field.reading.usual, None)) for field in fields]
    data = json.dumps({"n": 1, "X": 2, "at": NEW_YEAR, "tags": {"a": ["é"]}, "名": 1}).encode()
    assert reader_of(layout).read(data, 5, "s-", 7) == ("E", 5, "s-7", 1, 2.0, NEW_YEAR_MS * 1000, {"a": ["é"]}, None)


def test_an_interrupt_is_not_taken_for_a_bad_record():
    def interrupt(value):
        raise KeyboardInterrupt

    layout = layout_of(typed("n: int").source)
    fields = layout.types.types[0].attributes
    fields[0] = fields[0]._replace(reading=Reading(None, interrupt))
    with pytest.raises(KeyboardInterrupt):
        reader_of(layout).read(b'{"n": 1}', 0, "", 0)


def test_tombstones_in_a_batch_are_left_to_the_general_path():
    fast = FastJson(typed("n: int").source)
    records = [message(None), message(b""), message({"n": 1}, milliseconds=1)]
    assert fast.read_all([r.value() for r in records], "", range(3), records) == [None, None, ("E", 1000, "2", 1)]


@pytest.mark.parametrize(
    ("settings", "expected"), [("type: E, fields: {who: subject}", ("E", "a")), ("type_from: type", ("F", None))]
)
def test_a_path_may_name_a_header_of_a_cloud_event(settings, expected):
    events = "events: {E: {fields: {who: optional<string>}}, F: {extends: E}}"
    topic = Topic(f"{events}\nsources: {{s: {{topic: s, format: json, {settings}}}}}")
    event = topic.outcome(message({"type": "E"}, headers={"ce_type": "F", "ce_subject": "a"}))
    assert (event[0], event[3]) == expected

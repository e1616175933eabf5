"""A whole format in one file: `name=value` pairs with semicolons between them."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from rejoinder.adapters.asyncapi import describe
from rejoinder.cli.main import main
from rejoinder.formats import publishing, responses
from rejoinder.formats.catalogue import FORMATS
from rejoinder.formats.fields import TextField
from rejoinder.formats.format import Fit, Format, Reader
from rejoinder.formats.json.writing import attributes
from rejoinder.formats.messages import PlainMessage
from rejoinder.model.problems import InvalidApplication
from rejoinder.model.values import BadValue
from tests.formats.topics import NEW_YEAR, Topic, message


@dataclass
class PairsField:
    pairs: dict

    def find(self, where):
        return TextField(self.pairs[where]) if where in self.pairs else None

    def member(self, attribute):
        return self.find(attribute.name)


class PairsReader(Reader):
    def fill(self, record, data):
        pairs = [pair.split("=") for pair in data.decode().strip().split(";")]
        if any(len(pair) != 2 for pair in pairs):
            raise BadValue("not pairs")
        record.body = PairsField(dict(pairs))


class Pairs(Format):
    name = title = "pairs"
    content_type = "text/x-pairs"
    uses = ("source", "sink")

    def reader(self, source, application):
        return PairsReader()

    def fit(self, head, suffixes):
        return Fit.CERTAIN if ".pairs" in suffixes else Fit.NONE

    def read_file(self, file, opened):
        lines = enumerate(opened.stream(), 1)
        return file.collect((number, file.outcome(PairsReader().fill, line, number)) for number, line in lines)

    def write(self, application, event):
        return ";".join(f"{name}={value}" for name, value in attributes(application, event).items()).encode()


APP = """
events:
  Reading: {fields: {room: string, celsius: int, at: timestamp}, time: at}
  Hot: {fields: {room: string}}
sources:
  readings: {topic: readings, format: pairs, type: Reading}
sinks:
  alarms: {topic: alarms, format: pairs, types: [Hot]}
rules:
  hot: {event: Reading, when: celsius > 50, then: [{emit: Hot, with: {room: =room}}]}
"""
HOT = f"room=attic;celsius=61;at={NEW_YEAR}"


@pytest.fixture(autouse=True)
def pairs(monkeypatch):
    monkeypatch.setitem(FORMATS, "pairs", Pairs())


def test_a_source_reads_it_and_publish_writes_it():
    topic = Topic(APP)
    assert topic.data(HOT) == {"room": "attic", "celsius": 61, "at": NEW_YEAR}
    assert topic.read("room") == "not pairs"
    event = topic.outcome(message(HOT))
    assert publishing.writer(topic.source, topic.application)(event).value == HOT.encode()


def test_run_reads_its_files(tmp_path):
    (tmp_path / "app.yaml").write_text(APP)
    (path := tmp_path / "day.pairs").write_text(f"room=hall;celsius=20;at={NEW_YEAR}\nroom\n{HOT}\n")
    command = [sys.executable, "-m", "tests.formats.test_own_format", "run", tmp_path, path, "--source", "readings"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert [json.loads(line)["data"] for line in result.stdout.splitlines()] == [{"room": "attic"}]
    assert "day.pairs:2: not pairs" in result.stderr


def test_a_sink_writes_it_and_tail_reads_it_back():
    topic = Topic(APP)
    sink = topic.compiled.program.sinks["alarms"]
    event = ("Hot", 0, "1", "attic")
    value = responses.encoder(sink, topic.application)(event)
    assert value == b"room=attic"
    record = PlainMessage(value, None, responses.headers(sink, topic.application)(event))
    assert json.loads(responses.reader(sink, topic.application)(record)) == topic.envelope(event)
    assert describe(topic.compiled, "1")["channels"]["sink.alarms"]["messages"]["Hot"]["contentType"] == "text/x-pairs"


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (
            "pairs, type:",
            "csv, type:",
            "`format` must be `avro`, `json`, `xml`, `protobuf`, `json-schema` or `pairs`, not `csv`",
        ),
        ("pairs, types:", "pair, types:", "must be `avro`, `json`, `envelope`, `xml`, `protobuf`, `json-schema` or"),
        ("topic: alarms", "webhook: 'http://localhost/'", "a webhook's `format` is `envelope`, `json` or `xml`"),
        ("topic: readings", "topic: readings, file: a.log", "one record a line, which pairs cannot"),
    ],
)
def test_check_knows_where_it_may_be_named(old, new, error):
    with pytest.raises(InvalidApplication, match=error):
        Topic(APP.replace(old, new))


if __name__ == "__main__":
    FORMATS["pairs"] = Pairs()
    main()

"""A truncation empties a table's entity and an unchanged value stays, the same on a file and on any cluster."""

import json

import pytest

from rejoinder.formats.records import RecordDecoder
from tests.commands import rejoinder
from tests.formats.topics import NEW_YEAR_MS, compile_text, message
from tests.properties.simulation import Cluster

APP = """
events:
  Ask: {fields: {id: long}}
  Answer: {fields: {id: long, status: string, note: string}}
entities:
  Order:
    key: {id: long}
    attributes: {status: {type: string, initial: none}, note: {type: string, initial: none}}
sources:
  orders: {topic: NAME.orders, format: json, table: Order, time: {field: source.ts_ms, unit: ms}}
  asks: {topic: NAME.asks, format: json, type: Ask, time: {field: at, unit: ms}}
rules:
  answer:
    event: Ask
    then: [{emit: Answer, with: {status: "=Order[id].status", note: "=Order[id].note"}}]
"""
IDS = range(8)


def change(second, operation, **row):
    return {"op": operation, "source": {"ts_ms": NEW_YEAR_MS + 1000 * second}, "before": None, "after": row or None}


CHANGES = [
    *(change(1, "c", id=n, status="new", note=f"note {n}") for n in IDS),
    change(2, "u", id=1, status="paid", note="__debezium_unavailable_value"),
    change(4, "c", id=2, status="just before", note="x"),
    change(4, "t"),
    change(4, "c", id=3, status="just after", note="y"),
]
ASKS = [{"id": n, "at": NEW_YEAR_MS + 1000 * second} for second in (3, 5) for n in IDS]
EXPECTED = [
    *([n, "paid" if n == 1 else "new", f"note {n}"] for n in IDS),
    *([n, "just after", "y"] if n == 3 else [n, "none", "none"] for n in IDS),
]


WATCHING = (
    APP.replace("events:", "events:\n  Gone: {fields: {id: long}}")
    + """  gone:
    pattern:
      nodes:
        emptied: {object: Order, when: status == "none", on_change: true}
        told: {after: emptied, signal: {id: =emptied.id}}
    then: [{emit: Gone}]
"""
)


def simulated(app, seed, **settings):
    compiled, topics = compile_text(app), {}
    for name, records in (("orders", CHANGES), ("asks", ASKS)):
        decoder = RecordDecoder(compiled.program.sources[name], compiled.application)
        topics[name, 0] = [decoder.read_general(message(record), f"{name}-{n}") for n, record in enumerate(records)]
    cluster = Cluster(compiled.program, topics, (NEW_YEAR_MS + 9000) * 1000, seed=seed, **settings).run()
    assert not cluster.failures
    return [list(response.event) for response in sorted(cluster.responses, key=lambda response: response.order)]


def test_on_files(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "app.yaml").write_text(APP)
    for name, records in (("orders", CHANGES), ("asks", ASKS)):
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    done = rejoinder("run", tmp_path / "app", f"orders={tmp_path / 'orders'}", f"asks={tmp_path / 'asks'}")
    assert [list(envelope["data"].values()) for envelope in done.envelopes] == EXPECTED


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("settings", [{"partitions": 1, "restless": True}, {"partitions": 5, "crashes": 0.08}])
def test_on_any_number_of_partitions_through_crashes(settings, seed):
    assert [event[3:] for event in simulated(APP, seed, **settings)] == EXPECTED


def test_object_conditions_hear_of_each_deletion_in_one_order():
    alone = simulated(WATCHING, 0, partitions=1)
    gone = [event for event in alone if event[0] == "Gone"]
    assert [event[3] for event in gone] == list(IDS)
    assert len({event[2] for event in gone}) == len(IDS)
    assert simulated(WATCHING, 0, partitions=5, crashes=0.08) == alone

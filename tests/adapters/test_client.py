"""`rejoinder.client`, with a real broker and a real worker."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import islice

import pytest

from rejoinder.client import Client, ClientError, InvalidEvent
from rejoinder.cluster.local_kafka.node import HOST, free_ports

SHOP = """
name: NAME
time: {lateness: 10m}
events:
  Order: {fields: {order: string, total: "decimal(9,2)", within: duration, placed: timestamp}, id: order, time: placed}
  Click: {fields: {n: int}}
  Notice: {fields: {n: {type: int, default: 0}}}
  Large: {extends: Notice, fields: {total: "decimal(9,2)", within: duration}}
  Counted: {extends: Notice, fields: {}}
sources:
  orders: {topic: NAME-orders, type: Order}
  clicks: {topic: NAME-clicks, format: json, type: Click, fields: {n: count.value}, time: {field: ts, unit: ms}}
rules:
  large: {event: Order, then: [{emit: Large}]}
  count: {event: Click, then: [{emit: Counted}]}
sinks:
  large: {types: [Large], topic: NAME-large, format: avro}
  counts: {types: [Counted], topic: NAME-counts}
"""


def test_publishing_and_reading(deploy):
    service = deploy(SHOP)
    service.start("--partitions=1").ready()
    with Client(service.app, brokers=service.brokers) as client:
        now = datetime.now(UTC).replace(microsecond=0)
        order = {"order": "o1", "total": Decimal("10.50"), "within": timedelta(minutes=2)}
        assert client.publish("Order", order, time=now) == "o1"
        assert len(service.records(service.source)) == 1
        large = next(client.responses("Large", timeout=60))
        assert (large.type, large.time, large.data) == ("Large", now, {"n": 0, "total": "10.50", "within": 120})

        with ThreadPoolExecutor(4) as pool:
            assert len(set(pool.map(lambda n: client.publish("Click", {"n": n}, wait=False), range(100)))) == 100
        client.flush()
        notices = list(islice(client.responses("Notice", timeout=60), 101))
        assert sorted(notice.data["n"] for notice in notices) == [0, *range(100)]

        later = client.responses("Counted", new=True, timeout=60)
        client.publish("Click", {"n": 100})
        assert next(later).data == {"n": 100}

        with closing(client.responses("Counted", group=service.name, timeout=60)) as mine:
            first = list(islice(mine, 3))
        with closing(client.responses("Counted", group=service.name, timeout=60)) as mine:
            assert next(mine) == first[-1]  # the reader stopped before it had come back from this one
        assert list(client.responses(new=True, timeout=0.2)) == []


@pytest.fixture
def offline(tmp_path):
    (tmp_path / "app.yaml").write_text(SHOP)
    return Client(tmp_path, brokers=f"{HOST}:{free_ports(1)[0]}")


@pytest.mark.parametrize(
    ("kind", "data", "options", "message"),
    [
        ("Clik", {}, {}, "did you mean `Click`?"),
        ("Click", {"m": 1}, {}, "Click has no attribute `m`"),
        ("Click", {}, {}, "`n`"),
        ("Click", {"n": "one"}, {}, "`n`: expected"),
        ("Click", {"n": 1}, {"time": "soon"}, "soon"),
        ("Click", {"n": 1}, {"source": "click"}, "did you mean `clicks`?"),
        ("Click", {"n": 1}, {"source": "orders"}, "does not take Click"),
        ("Notice", {}, {}, "no source takes Notice"),
    ],
)
def test_an_event_that_does_not_fit_is_refused_before_any_connection(offline, kind, data, options, message):
    with pytest.raises(InvalidEvent) as raised:
        offline.publish(kind, data, **options)
    assert message in str(raised.value)


def test_other_troubles_are_client_errors(offline, tmp_path):
    with pytest.raises(ClientError, match="no sink writes Click"):
        offline.responses("Click")
    with pytest.raises(ClientError, match="there is no folder"):
        Client(tmp_path / "absent")

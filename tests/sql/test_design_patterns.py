"""The four queries of Alves's paper on design patterns for event processing give the results of its tables."""

from tests.sql.harness import run

TYPES = """
events:
  stockstream: {fields: {symbol: string, lastBid: float, lastAsk: float}}
  salesstream: {fields: {requestId: string, type: string}}
"""
A, B, NEW_A, NEW_B = ("AAA", 10.0, 10.5), ("BBB", 10.0, 10.5), ("AAA", 10.0, 10.6), ("BBB", 10.1, 10.6)


def on_ticks(query, *ticks):
    events = [(second, "stockstream", *tick) for second, tick in enumerate(ticks, 1)]
    return [(second, tuple(tick)) for second, _, *tick in run(f"CREATE STREAM Out AS {query}", events, TYPES)]


def test_filtering():
    assert on_ticks("SELECT * FROM stockstream [NOW] WHERE symbol = 'AAA'", A, A, B) == [(1, A), (2, A)]


def test_new_events():
    query = "ISTREAM(SELECT * FROM stockstream [PARTITION BY symbol ROWS 1])"
    assert on_ticks(query, A, A, B, B, A, NEW_B) == [(1, A), (3, B), (6, NEW_B)]


def test_old_events():
    query = "DSTREAM(SELECT * FROM stockstream [PARTITION BY symbol ROWS 1])"
    assert on_ticks(query, A, A, B, B, NEW_A, NEW_B) == [(5, A), (6, B)]


def test_missing_events():
    query = """CREATE STREAM Out AS SELECT request.requestId, "DELAYED" as type
    FROM salesstream MATCH_RECOGNIZE (
      PARTITION BY requestId
      MEASURES Order.requestId AS requestId
      PATTERN (Order NotTheShipment*) DURATION 10 MINUTES
      DEFINE Order AS (type = 'order'), NotTheShipment AS ((NOT (type = 'shipment')))
    ) AS request"""
    sales = [(1, "1", "order"), (5, "2", "order"), (10, "1", "shipment"), (15, "3", "order"), (20, "3", "shipment")]
    events = [(minute * 60, "salesstream", *sale) for minute, *sale in sales]
    assert run(query, events, TYPES, until=3600) == [(15 * 60, "Out", "2", "DELAYED")]

"""Spreads, percentiles and values by a key keep what they hold through a deploy."""

import pytest

from tests.deploy.shop import Play, placed

SHOP = """
events:
  Placed: {fields: {order: string, total: long}}
  Said: {fields: {value: optional<double>}}
correlations: {Order: {match: {Placed: order}, expire: 1h}}
rules:
  figure: {event: Placed, correlation: Order, then: [{emit: Said, with: {value: "=@"}}]}
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("stddev(Placed.total)", "count(Placed) * stddev(Placed.total)", 10),
        ("percentile(Placed.total, 0.5)", "percentile(Placed.total, 0.25)", 15),
        ("median(Placed.total within 1m)", "median(Placed.total within 2m)", 20),
        ("avg(Placed.total)", "avg(Placed.total excluding current)", 20),
        ("sum(Placed.total excluding current)", "sum(Placed.total)", 60),
        ("max_by(Placed.total, -Placed.total)", "count(Placed) + max_by(Placed.total, -Placed.total)", 11),
    ],
)
def test_the_values_from_before_still_count(old, new, expected):
    events = [placed(time, "a", total=total) for time, total in ((1, 10), (2, 30), (7, 20))]
    play = Play(SHOP.replace("@", old), {5: SHOP.replace("@", new)}, events)
    assert play.said[-1] == (7, expected)

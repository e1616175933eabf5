"""Which session waits on which instance is stored beside the sessions, and follows them through a deploy."""

from collections import Counter

import pytest

from rejoinder.kernel.packing import unpack
from rejoinder.model.times import SECOND
from tests.deploy.shop import START, versions_of
from tests.deploy.simulation import ChangingCluster

ORDERS = 30
APP = """
events:
  Placed: {fields: {order: string, customer: string}}
  Paid: {fields: {customer: string}}
  Said: {fields: {order: string}}
measures:
  Payments: {key: {customer: string}, type: long}
  Refunds: {key: {customer: string}, type: long}
correlations:
  Order: {match: {Placed: order}, expire: 1h}
rules:
  count: {event: Paid, then: [{update: Payments, key: {customer: =customer}, add: 1}]}
"""


def waiting_on(measure):
    return f"""  on{measure}:
    pattern:
      correlation: Order
      nodes:
        placed: {{event: Placed}}
        some: {{object: {measure}, key: {{customer: =placed.customer}}, when: value > 0, after: placed}}
        tell: {{after: some, signal: {{order: =placed.order}}}}
    then: [{{emit: Said}}]
"""


@pytest.mark.parametrize("seed", range(4))
def test_a_deploy_keeps_those_of_the_rule_that_stays_and_sweeps_up_the_others(seed):
    new = APP + waiting_on("Payments")
    events = [("Placed", START + n, f"e{n}", f"o{n}", f"c{n % 3}") for n in range(ORDERS)]
    events += [("Paid", START + n * SECOND, f"p{n}", "nobody") for n in range(1, 200)]
    events += [("Paid", START + 300 * SECOND, "last", "c1")]
    versions, logs = versions_of(new + waiting_on("Refunds"), new), [{("events", 0): events}] * 2
    cluster = ChangingCluster(versions, logs, START + 400 * SECOND, 2, seed, crashes=0.02).run()
    assert sorted(response.event[3] for response in cluster.responses) == sorted(f"o{n}" for n in range(1, ORDERS, 3))
    rows = (unpack(row) for changelog in cluster.changelogs.values() for row in changelog)
    watched = Counter(key[0][0] for table, key in rows if "%watchers" in table and table != "generation")
    assert watched == {"Payments": ORDERS}

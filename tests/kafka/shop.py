"""A small application for tests of the runtime: one rule with a timer, and one with no state."""

from collections import Counter


def shop(timer="5s", expire="1h", time="{}", source=""):
    return f"""
time: {time}
events:
  Placed: {{fields: {{order: string, note: optional<string>}}}}
  Shipped: {{fields: {{order: string}}}}
  Ping: {{fields: {{order: string}}}}
  Pong: {{fields: {{order: string}}}}
  Overdue: {{fields: {{order: string}}}}
  InTime: {{fields: {{order: string}}}}
sources:
  shop: {{topic: NAME.shop, format: json, {source}}}
correlations:
  Order: {{match: {{Placed: order, Shipped: order}}, expire: {expire}}}
rules:
  echo: {{event: Ping, then: [{{emit: Pong}}]}}
  deadline:
    pattern:
      correlation: Order
      nodes:
        placed: {{event: Placed}}
        shipped: {{event: Shipped}}
        promise: {{timer: {timer}, start: placed, stop: shipped}}
        overdue: {{after: promise, signal: {{order: =placed.order}}}}
        inTime: {{after: promise.stopped, signal: {{order: =placed.order}}}}
    then:
      overdue: [{{emit: Overdue}}]
      inTime: [{{emit: InTime}}]
"""


def outcomes(responses):
    return sorted(f"{response['type']} {response['data']['order']}" for response in responses)


def kinds(responses):
    return Counter(response["type"] for response in responses)

# Watches an exchange. The SQL files find patterns in trades and orders, and the rules here make alerts of them.
include: [../../schemas/market-surveillance]

params:
  large_order: {type: long, default: 5000}
  quiet_for: {type: duration, default: 15m}

rules:
  spike:
    event: Spike
    then: [{emit: Alert, with: {kind: price spike, detail: ="from " + base + " to " + peak + " and back in " + lasted}}]
  stalled:
    event: Stalled
    then: [{emit: Alert, with: {kind: no trading, detail: ="last at " + price}}]
  layering:
    event: Layering
    when: shown >= 10 * traded
    then: [{emit: Alert, with: {kind: layering, detail: =account + " showed " + shown + " and traded " + traded}}]
  round-trip:
    event: RoundTrip
    then: [{emit: Alert, with: {kind: round trip, detail: =account + " and " + partner}}]

sinks:
  alerts: {types: [Alert], topic: market-alerts, key: =symbol}
  bars: {types: [Bar], topic: market-bars, format: avro, key: =symbol}

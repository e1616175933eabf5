# What the operator works on. NAME becomes a new name in each run.
time: {idle: 1d} # the events are old, so only they may move time

events:
  Placed: {fields: {order: long, total: long}}
  Shipped: {fields: {order: long}}
  Priced: {fields: {order: long, price: string}}
  Tick: {fields: {}}
  Large: {fields: {order: long}}
  Overdue: {fields: {order: long}}
  Label: {fields: {text: string}}

sources:
  shop: {topic: NAME.shop, format: json}
  side: {topic: NAME.side, format: json}

sinks:
  plain: {types: [Large, Label], topic: NAME.plain}
  typed: {types: [Overdue], topic: NAME.typed, format: avro, key: =order}

correlations:
  Order: {match: {Placed: order, Shipped: order, Priced: order}, expire: 5m}

rules:
  large: {event: Placed, when: total > 70, then: [{emit: Large}]}
  label: {event: Priced, correlation: Order, then: [{emit: Label, with: {text: '="cents: " + int(price) * 100'}}]}
  deadline:
    pattern:
      correlation: Order
      nodes:
        placed: {event: Placed}
        shipped: {event: Shipped}
        promise: {timer: 20s, start: placed, stop: shipped}
        overdue: {after: promise, signal: {order: =placed.order}}
    then: [{emit: Overdue}]

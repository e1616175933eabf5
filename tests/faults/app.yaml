# What the fault run drives: two services, several stages, timers, a bridge, a business object, and a stateless rule.
# NAME becomes a new name in each run.
time: {idle: 1d} # the events are old, so only they may move time

events:
  Placed: {fields: {depot: int, order: long, customer: string, total: long}}
  Packed: {fields: {depot: int, order: long, parcel: string}}
  Delivered: {fields: {depot: int, parcel: string}}
  End: {fields: {}}
  Large: {fields: {order: long, customer: string}}
  Arrived: {fields: {order: long, customer: string}}
  Overdue: {fields: {order: long, customer: string}}
  Repeated: {fields: {order: long, customer: string, times: long}}
  Grumpy: {fields: {order: long, customer: string, delays: double}}

sources:
  shop: {topic: NAME.shop, format: json}

services:
  tracking: {rules: [delivery, repeated]}
  care: {rules: [count-delays, grumpy]}

sinks:
  all: {types: [Large, Arrived, Overdue, Repeated, Grumpy], topic: NAME.responses, key: =customer}

correlations:
  Shipment:
    bands:
      - match: {Placed: order, Packed: order}
      - match: {Packed: parcel, Delivered: parcel}
    partition_by: depot
    expire: 5m
  Customer: {match: {Overdue: customer}, expire: 10m}

measures:
  Delays: {key: {customer: string}}

rules:
  large:
    event: Placed
    when: total > 70
    then: [{emit: Large}]

  delivery:
    pattern:
      correlation: Shipment
      nodes:
        placed: {event: Placed}
        delivered: {event: Delivered}
        promise: {timer: 20s, start: placed, stop: delivered}
        overdue: {after: promise, signal: {order: =placed.order, customer: =placed.customer}}
        arrived: {after: promise.stopped, signal: {order: =placed.order, customer: =placed.customer}}
    then:
      overdue: [{emit: Overdue}]
      arrived: [{emit: Arrived}]

  repeated:
    event: Overdue
    correlation: Customer
    when: count(Overdue within 1m) >= 2
    then: [{emit: Repeated, with: {times: =count(Overdue)}}]

  count-delays:
    event: Overdue
    then: [{update: Delays, key: {customer: =customer}, add: 1}]

  grumpy:
    event: Placed
    when: Delays[customer] >= 1
    then: [{emit: Grumpy, with: {delays: "=Delays[customer]"}}]

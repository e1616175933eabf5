tell-of-delays:
  given: |
    0s Ordered {order: 2}
  options: [--until, +1h]
  responses: |
    10m Delayed {order: 2}
    10m Mail {receiver: ops@example.com, text: Order 2 is late}
    10m Mail {receiver: sales@example.com, text: Order 2 is late}

# The example has only correlation sets, so these rules show which events share a session.
synonyms:
  application: |
    events:
      Met: {fields: {by: string, events: long}}
    rules:
      signed:
        event: Signed
        correlation: Delivery
        then: [{emit: Met, with: {by: Delivery, events: =count(Ordered) + count(Loaded) + count(Located)}}]
      storm:
        event: Storm
        correlation: Weather
        then: [{emit: Met, with: {by: Weather, events: =count(Located)}}]
  given: |
    1s Ordered {order: 27}
    2s Loaded {order: 27, truck: t1}
    3s Located {truck: t1, city: Wien}
    4s Located {truck: t2, city: Praha}
    5s Shipped {orderId: 27}
    6s Storm {place: Vienna}
    7s Signed {shipment: e5}
  responses: |
    6s Met {by: Weather, events: 1}
    7s Met {by: Delivery, events: 3}

flood:
  given: |
    1s Alarm {server: s1}
    2s Alarm {server: s1}
    3s Alarm {server: s2}
    4s Alarm {server: s1}
    5s Alarm {server: s1}
  responses: |
    4s Flood {server: s1, owner: nobody}

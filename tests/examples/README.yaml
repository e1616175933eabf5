ship-in-time:
  given: |
    1m Ordered {order: 1}
    1m Ordered {order: 2}
    5m Shipped {order: 1}
  options: [--until, +1h]
  responses: |
    11m Delayed {order: 2}

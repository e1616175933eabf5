second-delay:
  given: |
    0m Ordered {order: 3, customer: c-7}
    1m Ordered {order: 4, customer: c-7}
  options: [--until, +1h]
  only: Apology
  responses: |
    11m Apology {customer: c-7, delays: 2}

tell-sales:
  given: |
    1s Ordered {order: A-1, total: 500}
    2s Ordered {order: A-2, total: 501}
  responses: |
    2s Email {to: sales@example.com, text: Look at A-2}

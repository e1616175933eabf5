an order that never ships is reported:
  given:
    - {at: 0s, type: Ordered, data: {order: 1, customer: c-17}}
  until: 1h
  expect:
    - {at: 10m, type: Delayed, data: {order: 1}}

an order that ships at the last moment is not:
  given:
    - {at: 0s, type: Ordered, data: {order: 1, customer: c-17}}
    - {at: 10m, type: Shipped, data: {order: 1}}
  until: 1h
  expect: []

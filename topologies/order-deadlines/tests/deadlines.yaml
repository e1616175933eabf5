an order that is never paid is reported:
  given:
    - {at: 0s, type: OrderPlaced, data: {order: A-1, customer: ada, total: 24.90}}
  until: 1h
  expect:
    - {at: 5s, type: DeadlineMissed, data: {order: A-1, customer: ada, step: payment}}

the last moment is still in time:
  given:
    - {at: 0s, type: OrderPlaced, data: {order: A-1, customer: ada, total: 24.90}}
    - {at: 5s, type: OrderPaid, data: {order: A-1}}
    - {at: 65s, type: OrderShipped, data: {order: A-1}}
  until: 1h
  expect:
    - {at: 65s, type: DeadlineMet, data: {order: A-1, step: shipping, seconds: 60}}

a cancelled order has no deadlines:
  given:
    - {at: 0s, type: OrderPlaced, data: {order: A-1, customer: ada, total: 24.90}}
    - {at: 1s, type: OrderPaid, data: {order: A-1}}
    - {at: 30s, type: OrderCancelled, data: {order: A-1}}
  until: 1h
  expect: []

the second late shipment earns one voucher:
  params: {ship_within: 10m}
  given:
    - {at: 0s, type: OrderPlaced, data: {order: A-1, customer: ada, total: 24.90}}
    - {at: 0s, type: OrderPaid, data: {order: A-1}}
    - {at: 1h, type: OrderPlaced, data: {order: A-2, customer: ada, total: 8.50}}
    - {at: 1h, type: OrderPaid, data: {order: A-2}}
    - {at: 2h, type: OrderPlaced, data: {order: A-3, customer: ada, total: 3.00}}
    - {at: 2h, type: OrderPaid, data: {order: A-3}}
  until: 3h
  expect:
    - {at: 10m, type: DeadlineMissed, data: {order: A-1, step: shipping}}
    - {at: 1h10m, type: DeadlineMissed, data: {order: A-2, step: shipping}}
    - {at: 1h10m, type: VoucherGranted, data: {customer: ada, amount: 10.00}}
    - {at: 2h10m, type: DeadlineMissed, data: {order: A-3, step: shipping}}

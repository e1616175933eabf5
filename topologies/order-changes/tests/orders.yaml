an order is held against its customer's credit:
  objects: {Customer: [{id: 7, credit: 1000}]}
  given:
    - {at: 0s, type: OrderCreated, data: {id: 1, customer: 7, total: 900, status: open, promised: 2026-03-03T12:00:00Z}}
    - {at: 1s, type: OrderCreated, data: {id: 2, customer: 8, total: 900, status: open, promised: 2026-03-03T12:00:00Z}}
  expect:
    - {at: 1s, type: OverCredit, data: {id: 2, excess: 400}}

a late order is reported when it ships, and not when it changes again:
  given:
    - at: 2026-03-02T13:00:00Z
      type: OrderChanged
      data: {id: 1, customer: 7, total: 10, status: shipped, was: open, promised: 2026-03-02T12:00:00Z}
    - at: 2026-03-02T14:00:00Z
      type: OrderChanged
      data: {id: 1, customer: 7, total: 12, status: shipped, was: shipped, promised: 2026-03-02T12:00:00Z}
  expect:
    - {at: 2026-03-02T13:00:00Z, type: ShippedLate, data: {id: 1, delay: 1h}}

CREATE STREAM Takings:
  given: |
    10m Sale {shop: a, order: 1, amount: 20}
    59m Sale {shop: a, order: 2, amount: 70}
    1h Sale {shop: a, order: 3, amount: 5}
  options: [--until, +2h]
  responses: |
    1h Takings {shop: a, total: 90, large: 1}
    2h Takings {shop: a, total: 5, large: 0}

CREATE STREAM Pace:
  given: |
    1m Sale {shop: a, order: 1, amount: 20}
    11m Sale {shop: a, order: 2, amount: 70}
    12m Sale {shop: a, order: 3, amount: 5}
  responses: |
    1m Pace {total: 20}
    11m Pace {total: 90}
    12m Pace {total: 75}

CREATE STREAM Best:
  given: |
    1m Sale {shop: a, order: 1, amount: 20}
    2m Sale {shop: b, order: 1, amount: 70}
    3m Sale {shop: c, order: 2, amount: 30}
  options: [--until, +2h]
  only: Best|FirstSale
  responses: |
    1m FirstSale {shop: a}
    3m FirstSale {shop: c}
    1h Best {shop: b, place: 1}
    1h Best {shop: c, place: 2}

CREATE STREAM Kept:
  given: |
    1m Sale {shop: a, order: 1, amount: 20}
    2m Sale {shop: a, order: 2, amount: 70}
    31m Refund {order: 1}
  options: [--until, +2h]
  only: Kept
  responses: |
    32m Kept {order: 2}

CREATE STREAM Located:
  application: |
    events: {Opened: {fields: {name: string, city: string}}}
    rules: {open: {event: Opened, then: [{update: Shop, key: {name: =name}, set: {city: =city}}]}}
  given: |
    1m Sale {shop: a, order: 1, amount: 20}
    2m Opened {name: a, city: Graz}
    3m Sale {shop: a, order: 2, amount: 70}
  only: Located
  responses: |
    1m Located {amount: 20, city: null}
    3m Located {amount: 70, city: Graz}

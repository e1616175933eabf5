CREATE STREAM Dip:
  given: |
    1s Trade {symbol: X, price: 9, shares: 1}
    2s Trade {symbol: X, price: 8, shares: 1}
    3s Trade {symbol: X, price: 10, shares: 1}
    4s Trade {symbol: X, price: 10, shares: 1}
  responses: |
    4s Dip {symbol: X, top: 9, bottom: 8, recovered: 10}

CREATE STREAM Unanswered:
  given: |
    1s Trade {symbol: X, price: 9, shares: 10000}
    2s Trade {symbol: X, price: 9, shares: 1}
    3s Trade {symbol: X, price: 10, shares: 1}
    1m Ticket {ticket: a, step: open}
    1m Ticket {ticket: b, step: open}
    2m Ticket {ticket: a, step: answer}
    2m Ticket {ticket: b, step: remind}
  options: [--until, +1h]
  responses: |
    1s Large {symbol: X, price: 9, shares: 10000}
    1s NewPrice {symbol: X, price: 9}
    3s NewPrice {symbol: X, price: 10}
    3s OldPrice {symbol: X, price: 9}
    11m Unanswered {ticket: b}

CREATE STREAM Bar:
  given: |
    10s Trade {symbol: X, price: 10, shares: 1}
    20s Trade {symbol: X, price: 10, shares: 2}
    70s Trade {symbol: X, price: 13, shares: 4}
  options: [--until, +2h]
  responses: |
    10s NewPrice {price: 10}
    1m Bar {symbol: X, high: 10, volume: 3}
    70s NewPrice {price: 13}
    70s OldPrice {price: 10}
    70s Outlier {symbol: X, price: 13}
    2m Bar {symbol: X, high: 13, volume: 4}

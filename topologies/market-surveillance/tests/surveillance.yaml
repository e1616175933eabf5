a price that climbs by a tenth and falls back is a spike:
  given:
    - {at: 1s, type: Trade, data: {symbol: ACME, price: 10.00, shares: 100, buyer: b1, seller: s1}}
    - {at: 10s, type: Trade, data: {symbol: ACME, price: 10.50, shares: 300, buyer: b1, seller: s1}}
    - {at: 20s, type: Trade, data: {symbol: ACME, price: 10.50, shares: 100, buyer: b1, seller: s1}}
    - {at: 30s, type: Trade, data: {symbol: ACME, price: 11.20, shares: 100, buyer: b1, seller: s1}}
    - {at: 40s, type: Trade, data: {symbol: ACME, price: 10.60, shares: 100, buyer: b1, seller: s1}}
    - {at: 50s, type: Trade, data: {symbol: ACME, price: 9.90, shares: 300, buyer: b1, seller: s1}}
  until: 1m
  expect:
    - {at: 50s, type: Alert, data: {kind: price spike, detail: from 10.00 to 11.20 and back in 49s}}
    - {at: 1m, type: Bar, data: {low: 9.90, high: 11.20, volume: 1000, mean: 10.35}}

a smaller climb is not:
  given:
    - {at: 1s, type: Trade, data: {symbol: ACME, price: 10.00, shares: 100, buyer: b1, seller: s1}}
    - {at: 10s, type: Trade, data: {symbol: ACME, price: 10.90, shares: 100, buyer: b1, seller: s1}}
    - {at: 20s, type: Trade, data: {symbol: ACME, price: 9.90, shares: 100, buyer: b1, seller: s1}}
  expect: []

large orders that are withdrawn after a fill on the other side are layering:
  given:
    - {at: 61s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: PLACED, side: SELL, shares: 6000}}
    - {at: 62s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: PLACED, side: SELL, shares: 7000}}
    - {at: 63s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: PLACED, side: SELL, shares: 8000}}
    - {at: 64s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: PLACED, side: BUY, shares: 400}}
    - {at: 66s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: FILLED, side: BUY, shares: 400}}
    - {at: 67s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: CANCELLED, side: SELL, shares: 6000}}
    - {at: 67s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: CANCELLED, side: SELL, shares: 7000}}
    - {at: 68s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: CANCELLED, side: SELL, shares: 8000}}
  expect:
    - {at: 68s, type: Alert, data: {kind: layering, detail: k7 showed 21000 and traded 400}}

orders that stay in the book are not:
  given:
    - {at: 61s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: PLACED, side: SELL, shares: 6000}}
    - {at: 62s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: PLACED, side: SELL, shares: 7000}}
    - {at: 63s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: PLACED, side: SELL, shares: 8000}}
    - {at: 64s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: PLACED, side: BUY, shares: 400}}
    - {at: 66s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: FILLED, side: BUY, shares: 400}}
    - {at: 200s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: CANCELLED, side: SELL, shares: 6000}}
    - {at: 200s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: CANCELLED, side: SELL, shares: 7000}}
    - {at: 200s, type: OrderUpdate, data: {symbol: ACME, account: k7, action: CANCELLED, side: SELL, shares: 8000}}
  expect: []

shares that go there and back are a round trip:
  given:
    - {at: 70s, type: Trade, data: {symbol: BOLT, price: 4.00, shares: 900, buyer: m2, seller: m1}}
    - {at: 100s, type: Trade, data: {symbol: BOLT, price: 4.00, shares: 900, buyer: m1, seller: m2}}
  expect:
    - {at: 100s, type: Alert, data: {symbol: BOLT, kind: round trip, detail: m1 and m2}}

a symbol that stops trading is reported once:
  given:
    - {at: 1s, type: Trade, data: {symbol: ACME, price: 10.00, shares: 100, buyer: b1, seller: s1}}
    - {at: 30s, type: Trade, data: {symbol: ACME, price: 10.10, shares: 100, buyer: b1, seller: s1}}
  until: 1h
  expect:
    - {at: 1m, type: Bar, data: {volume: 200}}
    - {at: 15m30s, type: Alert, data: {kind: no trading, detail: last at 10.10}}

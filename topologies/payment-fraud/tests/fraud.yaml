a retried payment counts once:
  given:
    - {at: 0s, type: Payment, data: {paymentId: p1, card: c, merchant: a, amount: 1500, approved: true}}
    - {at: 2s, type: Payment, data: {paymentId: p1, card: c, merchant: a, amount: 1500, approved: true}}
  expect: []

two signs block a card, until its holder clears it:
  given:
    - {at: 0s, type: Payment, data: {paymentId: p1, card: c, merchant: a, amount: 1, approved: false}}
    - {at: 1s, type: Payment, data: {paymentId: p2, card: c, merchant: b, amount: 1, approved: false}}
    - {at: 2s, type: Payment, data: {paymentId: p3, card: c, merchant: c, amount: 1, approved: false}}
    - {at: 1m, type: Payment, data: {paymentId: p4, card: c, merchant: d, amount: 5, approved: true, lat: 48.2, lon: 16.4}}
    - {at: 9m, type: Payment, data: {paymentId: p5, card: c, merchant: e, amount: 5, approved: true, lat: 38.7, lon: -9.1}}
    - {at: 10m, type: Payment, data: {paymentId: p6, card: c, merchant: f, amount: 80, approved: true}}
    - {at: 20m, type: CardCleared, data: {card: c}}
    - {at: 21m, type: Payment, data: {paymentId: p7, card: c, merchant: f, amount: 80, approved: true}}
  expect:
    - {at: 2s, type: Suspicion, data: {points: 40}}
    - {at: 9m, type: Suspicion, data: {points: 60}}
    - {at: 9m, type: CardBlocked, data: {card: c, risk: 100}}
    - {at: 10m, type: BlockedCardUsed, data: {paymentId: p6}}

a flight is not fraud:
  given:
    - {at: 0s, type: Payment, data: {paymentId: p1, card: c, merchant: a, amount: 5, approved: true, lat: 48.2, lon: 16.4}}
    - {at: 4h, type: Payment, data: {paymentId: p2, card: c, merchant: b, amount: 5, approved: true, lat: 38.7, lon: -9.1}}
  expect: []

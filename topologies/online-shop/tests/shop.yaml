two good sales in a day earn a coupon, even after a declined card:
  given:
    - {at: 0s, type: CheckedOut, data: {shopper: ada, cart: c1}}
    - {at: 1m, type: Charged, data: {shopper: ada, cart: c1, total: 120, state: declined}}
    - {at: 2m, type: Charged, data: {shopper: ada, cart: c1, total: 120, state: accepted}}
    - {at: 3h, type: CheckedOut, data: {shopper: ada, cart: c2}}
    - {at: 3h, type: Charged, data: {shopper: ada, cart: c2, total: 5, state: accepted}}
    - {at: 9h, type: CheckedOut, data: {shopper: ada, cart: c3}}
    - {at: 9h, type: Charged, data: {shopper: ada, cart: c3, total: 75, state: accepted}}
  expect:
    - {at: 9h, type: Coupon, data: {shopper: ada, offer: free delivery}}

a charge that comes too late is no sale:
  given:
    - {at: 0s, type: CheckedOut, data: {shopper: ada, cart: c1}}
    - {at: 31m, type: Charged, data: {shopper: ada, cart: c1, total: 120, state: accepted}}
    - {at: 1d, type: OrderCancelled, data: {shopper: ada, cart: c1, refund: 120}}
  expect: []

a small cancellation slides out, and the next two are reviewed:
  given:
    - {at: 0s, type: OrderCancelled, data: {shopper: ben, cart: c1, refund: 20}}
    - {at: 1d, type: OrderCancelled, data: {shopper: ben, cart: c2, refund: 990.25}}
    - {at: 2d, type: OrderCancelled, data: {shopper: ben, cart: c3, refund: 100.25}}
  expect:
    - {at: 2d, type: Review, data: {shopper: ben, reason: refunds of 1090.5}}

three troubled sales are reviewed when their quarter ends:
  given:
    - {at: 0s, type: CheckedOut, data: {shopper: cy, cart: c1}}
    - {at: 0s, type: CheckedOut, data: {shopper: cy, cart: c2}}
    - {at: 0s, type: CheckedOut, data: {shopper: cy, cart: c3}}
    - {at: 1m, type: Charged, data: {shopper: cy, cart: c1, total: 10, state: accepted}}
    - {at: 1m, type: Charged, data: {shopper: cy, cart: c2, total: 10, state: accepted}}
    - {at: 1m, type: Charged, data: {shopper: cy, cart: c3, total: 10, state: accepted}}
    - {at: 1w, type: OrderCancelled, data: {shopper: cy, cart: c1, refund: 10}}
    - {at: 2w, type: ItemReturned, data: {shopper: cy, cart: c2, item: cup}}
    - {at: 2w, type: ComplaintFiled, data: {shopper: cy, cart: c3, topic: late}}
    - {at: 3w, type: ItemReturned, data: {shopper: cy, cart: c2, item: saucer}}
    - {at: 4w, type: ComplaintFiled, data: {shopper: cy, cart: c3, topic: dented}}
  until: 20w
  expect:
    - {at: 1w, type: TroubledSale, data: {cart: c1}}
    - {at: 3w, type: TroubledSale, data: {cart: c2}}
    - {at: 4w, type: TroubledSale, data: {cart: c3}}
    - {at: 14w, type: Review, data: {shopper: cy, reason: 3 troubled sales in a quarter}}

# An online shop. shop.cedl builds composite events from one another, and these rules respond to them.
include: [../../schemas/online-shop]

params:
  good_sale: {type: double, default: 75}

rules:
  thank:
    event: GoodDay
    then: [{emit: Coupon, with: {offer: free delivery}}]
  review-refunds:
    event: CostlyCancellations
    then:
      - emit: Review
        with:
          reason: ="refunds of " + sum(r for r in refund)
  review-trouble:
    event: TroubledQuarter
    then:
      - emit: Review
        with:
          reason: =len(cart) + " troubled sales in a quarter"

sinks:
  offers: {types: [Coupon], topic: shop-offers, key: =shopper}
  support: {types: [TroubledSale, Review], topic: shop-support, key: =shopper}

# Three rules look for signs of fraud. Their points add up for each card, and enough of them block it.
params:
  block_at: {type: double, default: 100}

correlations:
  Card: {match: {Payment: card}, expire: 1d}

measures:
  Risk: {key: {card: string}, expire: 30d}

rules:
  card-testing:
    event: Payment
    correlation: Card
    when: not approved and count_distinct(Payment.merchant where not approved and amount <= 2 within 5m) >= 3
    silence: 1h
    then: [{emit: Suspicion, with: {reason: small declined payments at several merchants, points: 40}}]

  impossible-travel:
    pattern:
      correlation: Card
      nodes:
        here: {event: Payment, when: lat != null}
        there:
          event: Payment
          after: here
          within: 1h
          when: distance_km(here.lat, here.lon, lat, lon) > 1000
        travelled: {after: there, signal: {card: =there.card}}
    then: [{emit: Suspicion, with: {reason: over 1000 km within an hour, points: 60}}]

  spending-spree:
    event: Payment
    correlation: Card
    when: sum(Payment.amount where approved within 1h) > 2000
    silence: 1h
    then: [{emit: Suspicion, with: {reason: over 2000 spent within an hour, points: 30}}]

  add-risk:
    event: Suspicion
    then: [{update: Risk, key: {card: =card}, add: =points}]

  block:
    pattern:
      nodes:
        risky: {object: Risk, when: value >= $block_at, on_change: true}
        blocked: {after: risky, signal: {card: =risky.card, risk: =risky.value}}
    then: [{emit: CardBlocked}]

  blocked-card-used:
    event: Payment
    when: Risk[card] >= $block_at
    then: [{emit: BlockedCardUsed}]

  clear:
    event: CardCleared
    then: [{update: Risk, key: {card: =card}, delete: true}]

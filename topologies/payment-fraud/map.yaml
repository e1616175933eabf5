# Where events come from, which consumer groups run the rules, and where responses go.
include: [../../schemas/payment-fraud]

sources:
  payments: {topic: payments, type: Payment, dedupe: 1h} # terminals retry
  holders: {topic: card-holders, format: json, type: CardCleared}

services:
  detection: {rules: [card-testing, impossible-travel, spending-spree]}
  decision: {rules: [add-risk, block, blocked-card-used, clear]}

sinks:
  suspicions: {types: [Suspicion], topic: fraud-suspicions, key: =card}
  blocks: {types: [CardBlocked, BlockedCardUsed], topic: fraud-blocks, key: =card}

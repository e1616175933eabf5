# A store that promises speed: each order must be paid, and then shipped, in time.
# What matters here is the event that does not come, so the rules run on timers.
include: [../../schemas/order-deadlines]

params:
  pay_within: {type: duration, default: 5s}
  ship_within: {type: duration, default: 1m}

correlations:
  Order:
    match: {OrderPlaced: order, OrderPaid: order, OrderShipped: order, OrderCancelled: order}
    expire: 1d
  Customer:
    match: {DeadlineMissed: customer}
    expire: 30d

rules:
  deadlines:
    pattern:
      correlation: Order
      nodes:
        placed: {event: OrderPlaced}
        paid: {event: OrderPaid, after: placed}
        shipped: {event: OrderShipped, after: paid}
        cancelled: {event: OrderCancelled}
        paying: {timer: =$pay_within, start: placed, stop: {any: [paid, cancelled]}}
        shipping: {timer: =$ship_within, start: paid, stop: {any: [shipped, cancelled]}}
        unpaid:
          after: paying
          signal: {order: =placed.order, customer: =placed.customer}
        unshipped:
          after: shipping
          signal: {order: =placed.order, customer: =placed.customer}
        punctual:
          after: {all: [shipping.stopped, shipped]}
          signal: {order: =placed.order, seconds: =seconds(time(shipped) - time(paid))}
    then:
      unpaid: [{emit: DeadlineMissed, with: {step: payment}}]
      unshipped: [{emit: DeadlineMissed, with: {step: shipping}}]
      punctual: [{emit: DeadlineMet, with: {step: shipping}}]

  # Reads what the rule above makes, under another key.
  apologise:
    event: DeadlineMissed
    correlation: Customer
    when: step == "shipping" and count(DeadlineMissed where step == "shipping" within 7d) >= 2
    silence: 7d
    then:
      - {emit: VoucherGranted, with: {amount: 10.00}}

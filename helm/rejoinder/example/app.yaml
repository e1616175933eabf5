# Reports each order that is not shipped in time.

events:
  Ordered: {fields: {order: long, customer: string}}
  Shipped: {fields: {order: long}}
  Delayed: {fields: {order: long, customer: string}}

params:
  limit: {type: duration, default: 10m}

# The events of one order form a session.
correlations:
  Order:
    match: {Ordered: order, Shipped: order}
    complete: {Shipped: 1}
    expire: 1d

rules:
  ship-in-time:
    pattern:
      correlation: Order
      nodes:
        ordered: {event: Ordered}
        shipped: {event: Shipped}
        deadline: {timer: =$limit, start: ordered, stop: shipped}
        missed:
          after: deadline
          signal: {order: =ordered.order, customer: =ordered.customer}
    then:
      - {emit: Delayed}

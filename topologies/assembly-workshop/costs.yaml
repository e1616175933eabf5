# Pallets carry products from machine to machine, after chapter 5 of the Naiad thesis.
# Three small rules form a network that adds up a product's cost:
#   WorkpieceIn + WorkpieceOut -> Processed -> StepCosted -> ProductCosted
include: [../../schemas/assembly-workshop]

entities:
  Machine:
    key: {name: string}
    attributes:
      available: {type: boolean, initial: true}
      perMinute: {type: "decimal(12,2)", initial: 0}

correlations:
  # The next pallet may enter at the instant the last one leaves, so a visit closes at once.
  Visit:
    match: {WorkpieceIn: machine, WorkpieceOut: machine}
    complete: {WorkpieceOut: 1}
    expire: 1d
  # PalletAssigned is a bridge: it merges an order's session with a pallet's.
  Production:
    bands:
      - match: {OrderPlaced: order, PalletAssigned: order}
      - match: {PalletAssigned: pallet, StepCosted: pallet, Inspected: pallet, Dispatched: pallet}
    complete: {Dispatched: 1}
    expire: 30d

rules:
  keep-machines:
    event: MachineChanged
    then:
      - {update: Machine, key: {name: =machine}, set: {available: =available, perMinute: =perMinute}}

  # A filter.
  rejects:
    event: Inspected
    when: not passed
    then: [{emit: Rejected}]

  # A map: two sensor events become one of a higher level.
  visits:
    pattern:
      correlation: Visit
      nodes:
        visit: {events: {entered: WorkpieceIn, left: WorkpieceOut}, when: entered.pallet == left.pallet}
        done:
          after: visit
          signal:
            pallet: =visit.left.pallet
            machine: =visit.left.machine
            parts: =visit.left.parts
            minutes: =ceil(seconds(time(visit.left) - time(visit.entered)) / 60)
    then: [{emit: Processed}]

  step-cost:
    event: Processed
    then:
      - emit: StepCosted
        with:
          cost: =parts + minutes * Machine[machine].perMinute

  product-cost:
    pattern:
      correlation: Production
      nodes:
        placed: {event: OrderPlaced}
        dispatched: {event: Dispatched, after: placed}
        costed:
          after: dispatched
          signal: {order: =placed.order, customer: =placed.customer, cost: =sum(StepCosted.cost)}
    then: [{emit: ProductCosted}]

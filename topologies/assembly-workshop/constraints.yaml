rules:
  # Never: a product leaves although its last test failed, or without any.
  never-dispatch-untested:
    event: Dispatched
    correlation: Production
    when: not coalesce(last(Inspected.passed), false)
    then: [{emit: Violation, with: {constraint: dispatched without passing its test}}]

  # Always: what enters a machine leaves it within a quarter of an hour.
  always-leave-in-time:
    pattern:
      correlation: Visit
      nodes:
        entered: {event: WorkpieceIn}
        left: {event: WorkpieceOut}
        limit: {timer: 15m, start: entered, stop: left}
        stuck: {after: limit, signal: {pallet: =entered.pallet}}
    then: [{emit: Violation, with: {constraint: stuck in a machine}}]

  # State: whenever a pallet enters a machine, that machine is available.
  only-available-machines:
    event: WorkpieceIn
    when: not Machine[machine].available
    then: [{emit: Violation, with: {constraint: entered a closed machine}}]

work done before the pallet is assigned counts toward the order:
  given:
    - {at: 0s, type: MachineChanged, data: {machine: press, available: true, perMinute: 1.50}}
    - {at: 0s, type: OrderPlaced, data: {order: 37, customer: north}}
    - {at: 1m, type: WorkpieceIn, data: {pallet: 1, machine: press}}
    - {at: 4m, type: WorkpieceOut, data: {pallet: 1, machine: press, parts: 12.10}}
    - {at: 5m, type: PalletAssigned, data: {order: 37, pallet: 1}}
    - {at: 6m, type: Inspected, data: {pallet: 1, passed: true}}
    - {at: 7m, type: Dispatched, data: {pallet: 1}}
  expect:
    - {at: 4m, type: Processed, data: {pallet: 1, minutes: 3}}
    - {at: 4m, type: StepCosted, data: {pallet: 1, cost: 16.60}}
    - {at: 7m, type: ProductCosted, data: {order: 37, customer: north, cost: 16.60}}

a rejected product must not leave:
  given:
    - {at: 0s, type: Inspected, data: {pallet: 1, passed: false}}
    - {at: 1m, type: Dispatched, data: {pallet: 1}}
  expect:
    - {at: 0s, type: Rejected, data: {pallet: 1}}
    - {at: 1m, type: Violation, data: {pallet: 1, constraint: dispatched without passing its test}}

a pallet enters a closed machine and stays there:
  given:
    - {at: 0s, type: MachineChanged, data: {machine: welder, available: false, perMinute: 2.25}}
    - {at: 1m, type: WorkpieceIn, data: {pallet: 2, machine: welder}}
  until: 1h
  expect:
    - {at: 1m, type: Violation, data: {pallet: 2, constraint: entered a closed machine}}
    - {at: 16m, type: Violation, data: {pallet: 2, constraint: stuck in a machine}}

guessing:
  given: |
    0m Login {user: ann, ok: false, ip: a}
    1m Login {user: Ann, ok: false, ip: b}
    1m Login {user: bob, ok: false, ip: b}
    2m Login {user: ANN, ok: false, ip: a}
    20m Login {user: ann, ok: false, ip: c}
  responses: |
    2m Guessing {user: ANN, addresses: 2}

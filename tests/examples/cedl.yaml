composite settled:
  given: |
    0s invoiced {customer: ann, invoice: i1}
    0s invoiced {customer: ann, invoice: i2}
    0s invoiced {customer: bob, invoice: i3}
    1d paid {customer: ann, invoice: i1, amount: 0}
    2d paid {customer: ann, invoice: i1, amount: 10}
    30d paid {customer: ann, invoice: i2, amount: 20}
    31d paid {customer: bob, invoice: i3, amount: 30}
  responses: |
    2d settled {customer: ann, amount: 10}
    30d settled {customer: ann, amount: 20}

composite drained:
  given: |
    1m withdrew {account: a, atm: north, amount: 400}
    2m withdrew {account: a, atm: north, amount: 400}
    3m withdrew {account: a, atm: south, amount: 200}
    4m withdrew {account: b, atm: north, amount: 400}
    5m withdrew {account: b, atm: south, amount: 400}
    6m withdrew {account: b, atm: north, amount: 400}
    2h locked {account: a}
    2h locked {account: b}
  responses: |
    2h drained {account: a, amount: [400, 400, 200]}

Europe/Vienna:
  records:
    bank: |
      Payments, January
      Ref;Amount;Booked
      NA;1.250,50;02.01.2026 09:30
      NB;999,00;02.01.2026 09:31
  responses: |
    2026-01-02T08:30:00Z Large {ref: NA, amount: 1250.5}

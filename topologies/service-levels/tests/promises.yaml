a weekend with a clock change does not count:
  given:
    - {at: "2026-03-26T10:00:00+01:00", type: Opened, data: {ticket: T-1, team: billing}}
  until: "2026-03-30T18:00:00+02:00"
  expect:
    - {at: "2026-03-30T10:00:00+02:00", type: Overdue, data: {ticket: T-1}}

an answer at the last moment after Easter is in time:
  given:
    - {at: "2026-04-02T12:00:00+02:00", type: Opened, data: {ticket: T-1, team: billing}}
    - {at: "2026-04-08T12:00:00+02:00", type: Answered, data: {ticket: T-1}}
  until: "2026-04-20T00:00:00+02:00"
  expect: []

the clock stands still while the customer is asked:
  given:
    - {at: "2026-06-01T10:00:00+02:00", type: Opened, data: {ticket: T-1, team: billing}}
    - {at: "2026-06-02T10:00:00+02:00", type: CustomerAsked, data: {ticket: T-1}}
    - {at: "2026-06-06T20:00:00+02:00", type: CustomerReplied, data: {ticket: T-1}}
  until: "2026-06-08T18:00:00+02:00"
  expect:
    - {at: "2026-06-08T17:00:00+02:00", type: Overdue, data: {ticket: T-1}}

reminders come on three working mornings, and not while the desk is closed:
  given:
    - {at: "2026-12-18T12:00:00+01:00", type: Opened, data: {ticket: T-1, team: billing}}
  until: "2027-01-15T00:00:00+01:00"
  expect:
    - {at: "2026-12-22T12:00:00+01:00", type: Overdue}
    - {at: "2026-12-23T00:00:00+01:00", type: TopThree}
    - {at: "2026-12-23T09:30:00+01:00", type: Reminder}
    - {at: "2027-01-04T09:30:00+01:00", type: Reminder}
    - {at: "2027-01-05T09:30:00+01:00", type: Reminder}

the day's three worst teams are named at midnight:
  given:
    - {at: "2026-06-06T10:00:00+02:00", type: Opened, data: {ticket: T-1, team: network}}
    - {at: "2026-06-06T10:00:00+02:00", type: Opened, data: {ticket: T-2, team: network}}
    - {at: "2026-06-06T10:00:00+02:00", type: Opened, data: {ticket: T-3, team: mail}}
    - {at: "2026-06-06T10:00:00+02:00", type: Opened, data: {ticket: T-4, team: devices}}
    - {at: "2026-06-06T10:00:00+02:00", type: Opened, data: {ticket: T-5, team: billing}}
  until: "2026-06-10T01:00:00+02:00"
  expect:
    - {at: "2026-06-09T17:00:00+02:00", type: Overdue, data: {ticket: T-1}}
    - {at: "2026-06-09T17:00:00+02:00", type: Overdue, data: {ticket: T-2}}
    - {at: "2026-06-09T17:00:00+02:00", type: Overdue, data: {ticket: T-3}}
    - {at: "2026-06-09T17:00:00+02:00", type: Overdue, data: {ticket: T-4}}
    - {at: "2026-06-09T17:00:00+02:00", type: Overdue, data: {ticket: T-5}}
    - {at: "2026-06-10T00:00:00+02:00", type: TopThree, data: {day: 2026-06-09, place: 1, team: network, overdue: 2}}
    - {at: "2026-06-10T00:00:00+02:00", type: TopThree, data: {day: 2026-06-09, place: 2, team: billing, overdue: 1}}
    - {at: "2026-06-10T00:00:00+02:00", type: TopThree, data: {day: 2026-06-09, place: 3, team: devices, overdue: 1}}

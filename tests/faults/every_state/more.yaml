# With the files beside it, this gives the fault run's application every kind of state.
events:
  Said: {fields: {what: string, about: string, value: {type: double, default: 0}}}

sinks:
  more:
    topic: NAME.more
    types: [Said, Takings, Dip, Busy, Best, Unpacked, Pace, prompt, thrice, again, Slow, CallCustomerRequested]

entities:
  Depot: {key: {depot: int}, attributes: {last: {type: long, initial: 0}}, expire: 30s}

rules:
  note-depot:
    event: Placed
    then: [{update: Depot, key: {depot: =depot}, set: {last: =order}}]

  read-everywhere:
    event: Overdue
    correlation: Customer
    then: [{emit: Said, with: {what: depot, about: =customer, value: "=Depot[3].last"}}]

  read-later:
    pattern:
      nodes:
        placed: {event: Placed, when: total > 90}
        wait: {timer: 30s, start: placed}
        later: {after: wait, signal: {about: =placed.customer, value: "=Delays[placed.customer]"}}
    then: [{emit: Said, with: {what: later}}]

  quietly:
    event: Placed
    when: total < 20
    silence: 1m
    silence_per: [customer]
    then: [{emit: Said, with: {what: small, about: =customer}}]

# A help desk in Berlin answers each ticket within two working days.
# A ticket's clock stands still while the desk waits for the customer.
events:
  Opened: {fields: {ticket: string, team: string}}
  CustomerAsked: {fields: {ticket: string}}
  CustomerReplied: {fields: {ticket: string}}
  Answered: {fields: {ticket: string}}
  Overdue: {fields: {ticket: string, team: string}}
  Reminder: {fields: {ticket: string, team: string}}

calendars:
  Office:
    zone: Europe/Berlin
    hours: {mon-fri: "09:00-17:00"}
    holidays: [DE-BE, closed.ics]

correlations:
  Ticket:
    match: {Opened: ticket, CustomerAsked: ticket, CustomerReplied: ticket, Answered: ticket}
    complete: {Answered: 1}
    expire: 30d

rules:
  answer-in-time:
    pattern:
      correlation: Ticket
      nodes:
        opened: {event: Opened}
        asked: {event: CustomerAsked}
        replied: {event: CustomerReplied}
        answered: {event: Answered}
        promise: {timer: 2 working days, calendar: Office, start: opened, stop: answered, pause: asked, resume: replied}
        overdue: {after: promise, signal: {ticket: =opened.ticket, team: =opened.team}}
        morning: {cron: 30 9 * * *, calendar: Office, after: promise}
        remind: {after: morning, limit: 3, signal: {ticket: =opened.ticket, team: =opened.team}}
    then:
      overdue: [{emit: Overdue}]
      remind: [{emit: Reminder}]

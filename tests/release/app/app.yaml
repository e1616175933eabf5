# Holds every kind of state. No source follows the clock, so the same records always leave the same work undone.
name: pinned
params: {limit: {type: double, default: 100}}
time: {lateness: 1s, idle: 36500d}
events:
  Tick: {fields: {note: optional<string>}}
  Order: {fields: {order: long, user: string, amount: double, price: "decimal(12,2)"}}
  Shipped: {fields: {order: long}}
  Loaded: {fields: {order: long, truck: string}}
  Located: {fields: {truck: string, city: string}}
  Login: {id: attempt, fields: {attempt: string, user: string, ok: boolean}}
  Note: {fields: {about: string, text: string}}
  Asked: {fields: {about: string}}
  Process: {fields: {user: string, path: string}}
  Trade: {fields: {symbol: string, price: double, shares: long}}
  Gas: {fields: {zone: string, ppm: double}}
  Spark: {fields: {zone: string}}
  Vented: {fields: {zone: string}}
  Job: {fields: {job: string, round: long}}
  JobAgain: {extends: Job}
  Call: {fields: {caller: string, round: long}}
  CallAgain: {extends: Call}
  Poll: {fields: {round: long}}
  PollAgain: {extends: Poll}
  Said: {fields: {what: string, about: string, value: {type: double, default: 0}}}
  Page: {fields: {user: string}}
sources:
  shop: {topic: pinned.shop, format: json, dedupe: 1h}
  log: {topic: pinned.log, format: json, file: followed.log}
  people: {topic: pinned.people, format: json, table: Person}
  plans: {topic: pinned.plans, format: json, max_ahead: 36500d}
services:
  audit: {rules: [large spender]}
  tally: {python: "tally:count", takes: [Login], emits: [Said], correlation: User}
sinks:
  said: {topic: pinned.said, types: [Said, JobAgain, CallAgain, PollAgain, sent, both, thrice, burst, again, Bar, OldPrice, Outlier, Dip, Rise, Jump,
    Danger, LeftUnvented, OpenVentRequested, OpenVentSucceeded, OpenVentFailed, SoundHornRequested, CallCrewRequested,
    CallCrewFailed, ClearZoneSucceeded, ClearZoneFailed]}
  pager:
    types: [Page]
    retry: 1d
    webhook: {url: "http://127.0.0.1:1/services/T0/hidden-path?key=hidden-key", headers: {X-Api-Key: hidden-header}}
measures:
  Spent: {key: {user: string}, history: true, expire: 20m}
  Usual: {key: {symbol: string}, window: 10m}
entities:
  Person: {key: {user: string}, history: true, attributes: {team: {type: string, initial: none}}}
correlations:
  Open orders: {match: {Order: order, Shipped: order}, complete: {Shipped: 1}, expire: 1h}
  User: {match: {Login: user, Process: user}, expire: 4m}
  Shell: {match: {Process: user}, expire: 4m}
  Topic: {match: {Note: about, Asked: about}, expire: 1h}
  Caller: {match: {Call: caller}, expire: 1h}
  Watch: {match: {Order: user}, complete: {Order: 9}, linger: 1m, expire: 10m}
  Fleet of trucks:
    bands: [{match: {Order: order, Loaded: order}}, {match: {Loaded: truck, Located: truck}}]
    expire: 1h
patterns:
  Deadline:
    inputs: {within: duration}
    correlation: Open orders
    nodes:
      ordered: {event: Order}
      shipped: {event: Shipped}
      clock: {timer: =$within, start: ordered, stop: shipped}
      missed: {signal: {about: =string(ordered.order)}, after: clock}
  Refused:
    correlation: User
    nodes:
      failed: {event: Login, when: not ok}
      seen: {signal: {user: =failed.user}, after: failed, silence: 6m, silence_per: [user]}
rules:
  soon: {pattern: Deadline, with: {within: 5m}, then: [{emit: Said, with: {what: soon}}]}
  later: {pattern: Deadline, with: {within: 12m}, then: [{emit: Said, with: {what: later}}]}
  survey:
    pattern:
      correlation: Open orders
      nodes:
        shipped: {event: Shipped}
        wait: {timer: 9m, start: shipped}
        ask: {signal: {about: =string(shipped.order)}, after: wait}
    then: [{emit: Said, with: {what: survey}}]
  remind me:
    pattern:
      nodes:
        asked: {event: Asked}
        wait: {timer: 7m, start: asked}
        due: {signal: {about: =asked.about}, after: wait}
    then: [{emit: Said, with: {what: reminder, about: "=string(len(about))"}}]
  every quarter:
    pattern: {nodes: {beat: {every: 15m}, due: {signal: {about: clock}, after: beat}}}
    then: [{emit: Said, with: {what: tick}}]
  spend: {event: Order, then: [{update: Spent, key: {user: =user}, add: =amount}]}
  sample: {event: Trade, then: [{update: Usual, key: {symbol: =symbol}, sample: =price}]}
  large spender:
    pattern:
      nodes:
        much: {object: Spent, when: value > $limit, on_change: true}
        say: {signal: {about: =much.user, value: =much.value}, after: much}
    then: [{emit: Said, with: {what: '="spender of " + Person[about].team'}}]
  watching:
    pattern:
      correlation: Watch
      nodes:
        ordered: {event: Order}
        much: {object: Spent, key: {user: =ordered.user}, when: value > 150, after: ordered}
        beat: {every: 5m}
        say: {signal: {about: =much.user, value: "=double(sum(Order.price))"}, after: {all: [much, beat]}, limit: 4}
    then: [{emit: Said, with: {what: watching}}]
  unusual:
    event: Trade
    when: price > Usual[symbol] + 3
    silence: 4m
    silence_per: [symbol]
    then: [{emit: Said, with: {what: unusual, about: =symbol, value: "=Usual[symbol]"}}]
  guessing:
    event: Login
    correlation: User
    when: not ok and count(Login where not ok within 4m) >= 2
    silence: 3m
    then:
      - {emit: Page}
      - {emit: Said, with: {what: guessing, about: =user, value: "=count_distinct(Login.attempt where not ok within 4m)"}}
  first refusal:
    pattern: {correlation: User, nodes: {inner: {pattern: Refused}, say: {signal: {about: =inner.user}, after: inner.seen}}}
    then: [{emit: Said, with: {what: refused}}]
  drive:
    event: Process
    when: path == "C:\\temp\\x.exe" or path == "a\tb" or matches(path, "^\\d+\\.exe$")
    then: [{emit: Said, with: {what: '="ran\n"', about: =path}}]
  repeated: # other processes only touch its sessions
    event: Process
    correlation: Shell
    when: path == "12.exe" or path == "other"
    then: [{emit: Said, with: {what: repeated, about: =user, value: '=count(Process where path == "other")'}}]
  answer:
    pattern:
      correlation: Topic
      nodes:
        note: {event: Note, when: text != ""}
        asked: {event: Asked, after: note}
        say: {signal: {about: =string(len(asked.about)), value: =len(note.text)}, after: asked}
    then: [{emit: Said, with: {what: answer}}]
  where:
    pattern:
      correlation: Fleet of trucks
      nodes:
        pair: {events: {a: Order, b: Located}, within: 8m}
        say: {signal: {about: =pair.b.city, value: =pair.a.order}, after: pair}
    then: [{emit: Said, with: {what: where}}]
  # These three read the subtypes that they emit.
  job again: {event: Job, when: round < 3, then: [{emit: JobAgain, with: {round: =round + 1}}]}
  call again:
    event: Call
    correlation: Caller
    when: round < 2
    then: [{emit: CallAgain, with: {round: =round + 1}}, {emit: Said, with: {what: calls, about: =caller, value: =count(Call)}}]
  poll again:
    pattern:
      nodes:
        poll: {event: Poll, when: round < 3}
        wait: {timer: 4m, start: poll}
        due: {signal: {round: =poll.round + 1}, after: wait}
    then: [{emit: PollAgain}]

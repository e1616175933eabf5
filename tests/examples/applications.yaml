celsius > $limit:
  given: |
    1s Reading {room: lab, celsius: 30}
    2s Reading {room: lab, celsius: 31.5}
  responses: |
    2s Hot {room: lab, celsius: 31.5}

code != 0:
  given: |
    1s JobEnded {jobId: a, host: h, endedAt: "2026-03-01T00:00:01Z", code: 0, cost: "1.50"}
    2s JobEnded {jobId: b, host: h, endedAt: "2026-03-01T00:00:02Z", code: 3, cost: "1.50"}
    3s JobEnded {jobId: c, host: h, endedAt: "2026-03-01T00:00:03Z", cost: "1.50"}
  responses: |
    2s JobEvent {jobId: b, host: h}

watched-login:
  records:
    watch-list: |
      {"user": "eve", "reason": "fraud"}
    logins: |
      {"user": "ann", "ok": true, "at": "2026-03-01T00:00:01Z"}
      {"user": "eve", "ok": true, "at": "2026-03-01T00:00:02Z"}
  responses: |
    2s Alert {user: eve}

def locate:
  file: geo.py
  application: |
    events:
      Login: {fields: {ip: string}}
      LocatedLogin: {fields: {ip: string, country: optional<string>}}
    services:
      geo: {python: "geo:locate", takes: [Login], emits: [LocatedLogin]}
  given: |
    1s Login {ip: 193.0.2.1}
    2s Login {ip: 10.0.0.1}
  responses: |
    1s LocatedLogin {ip: 193.0.2.1, country: AT}
    2s LocatedLogin {ip: 10.0.0.1, country: null}

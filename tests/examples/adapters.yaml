PAGER_URL:
  given: |
    1s Alarm {host: h1, owner: ops@example.com, message: disk full}
  responses: |
    1s Page {host: h1, owner: ops@example.com, message: disk full}

CHAT_URL:
  given: |
    1s Alarm {host: h1, owner: ops@example.com, message: disk full}
  responses: |
    1s Page {host: h1, owner: ops@example.com, message: disk full}

alarm-log:
  records:
    log: |
      {"at": "2026-03-01T00:00:02Z", "host": "h2", "owner": "ops@example.com", "message": "no route"}
  responses: |
    2s Page {host: h2, owner: ops@example.com, message: no route}

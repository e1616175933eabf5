# The chart fills in OURS, which selects one application's series, and BEHIND.
- alert: RejoinderTimeIsBehind
  expr: time() - min(rejoinder_watermark_seconds{OURS}) > BEHIND
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: Event time is {{ $value | humanizeDuration }} behind, so responses and timers are that late.
    description: "`rejoinder status` names the partition that holds it back."
- alert: RejoinderHasNoWorker
  expr: absent(rejoinder_tasks{OURS,role="sense"} > 0)
  for: 5m
  labels: {severity: critical}
  annotations: {summary: No worker reads the sources.}
- alert: RejoinderTasksAreMissing
  expr: >-
    max by (role) (rejoinder_tasks_wanted{OURS})
    unless sum by (role) (rejoinder_tasks{OURS}) >= max by (role) (rejoinder_tasks_wanted{OURS})
  for: 5m
  labels: {severity: critical}
  annotations: {summary: "Tasks of {{ $labels.role }} run in no worker."}
- alert: RejoinderNeedsAnOperator
  expr: max by (kind, subject) (max_over_time(rejoinder_trouble{OURS}[2m])) > 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: "There is trouble with the {{ $labels.kind }} {{ $labels.subject }}."
    description: "`rejoinder status` names the cause and the remedy."
- alert: RejoinderCannotReachKafka
  expr: min(rejoinder_broker_up{OURS}) == 0
  for: 5m
  labels: {severity: critical}
  annotations: {summary: A worker cannot reach Kafka.}
# Losses and dead letters go by their times. A counter shows no rise for what it counted before its first scrape.
- alert: RejoinderLostSourceRecords
  expr: >-
    time() - max by (subject) (max_over_time(rejoinder_last_loss_seconds{OURS,kind=~"records|recreated|deletions"}[1h]))
    < 3600
  labels: {severity: critical}
  annotations:
    summary: "Records of {{ $labels.subject }} were deleted before they were read."
    description: "`rejoinder status` names the cause and the remedy."
- alert: RejoinderLostResponses
  expr: time() - max by (subject) (max_over_time(rejoinder_last_loss_seconds{OURS,kind="responses"}[1h])) < 900
  labels: {severity: critical}
  annotations:
    summary: "Responses of the sink {{ $labels.subject }} became dead letters."
    description: "`rejoinder status` names the cause and the remedy."
- alert: RejoinderDeadLetters
  expr: time() - max(max_over_time(rejoinder_last_dead_letter_seconds{OURS}[15m])) < 900
  labels: {severity: warning}
  annotations: {summary: "There are new dead letters; `rejoinder tail --dead-letters` shows them."}
- alert: RejoinderLateEvents
  expr: sum by (source) (rate(rejoinder_late_events_total{OURS}[10m])) > 0
  for: 30m
  labels: {severity: warning}
  annotations: {summary: "Events of {{ $labels.source }} keep coming later than `lateness` allows."}
- alert: RejoinderSinkIsStuck
  expr: max by (sink) (rejoinder_outbox_age_seconds{OURS}) > 900
  labels: {severity: warning}
  annotations: {summary: "The sink {{ $labels.sink }} has responses that have waited {{ $value | humanizeDuration }}."}

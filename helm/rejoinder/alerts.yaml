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
- alert: RejoinderCannotReachKafka
  expr: min(rejoinder_broker_up{OURS}) == 0
  for: 5m
  labels: {severity: critical}
  annotations: {summary: A worker cannot reach Kafka.}
- alert: RejoinderLostSourceRecords
  expr: sum by (source) (increase(rejoinder_lost_offsets_total{OURS}[1h])) > 0
  labels: {severity: critical}
  annotations: {summary: "Records of {{ $labels.source }} were deleted before they were read."}
- alert: RejoinderDeadLetters
  expr: sum(increase(rejoinder_dead_letters_total{OURS}[15m])) > 0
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

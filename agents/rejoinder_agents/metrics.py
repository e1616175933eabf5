"""Every metric of a worker. `docs/kafka.md` lists them, and a test holds it to this file."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"rejoinder_{name}", meaning, labels, registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"rejoinder_{name}", meaning, labels, registry=REGISTRY)


def _histogram(name: str, meaning: str, *labels: str) -> Histogram:
    buckets = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
    return Histogram(f"rejoinder_{name}", meaning, labels, registry=REGISTRY, buckets=buckets)


EVENTS = _counter("events_total", "Events read", "source")
SKIPPED = _counter("skipped_records_total", "Records of a type that the source does not list, and tombstones", "source")
LATE = _counter("late_events_total", "Events older than their partition's time", "source")
LOST = _counter("lost_offsets_total", "Source offsets that were deleted before they were read", "source")
RESPONSES = _counter("responses_total", "Responses committed", "sink", "rule")
DEAD_LETTERS = _counter("dead_letters_total", "Dead letters committed", "role")
DELIVERIES = _counter("deliveries_total", "Attempts of webhook, mail and command sinks", "sink", "outcome")
POSTS = _counter("posts_total", "POSTs to `http` sources", "source", "status")
ENGINE = _counter("engine_total", "What the engine counts, such as steps and silenced firings", "role", "count")
RESTARTS = _counter("task_restarts_total", "Tasks discarded after an error from Kafka", "role")
SUSPICIONS = _counter("suspicions_total", "Times that another worker of the role fell silent", "role")
CHECKPOINT = _histogram("checkpoint_seconds", "Time to commit a checkpoint", "role")
TAKE_OVER = _histogram("take_over_seconds", "Time to fence and restore a task", "role")
TASKS = _gauge("tasks", "Tasks that run in this worker", "role")
STANDBY_LAG = _gauge("standby_lag_offsets", "Changelog offsets that a standby has yet to read", "role", "partition")
WATERMARK = _gauge("watermark_seconds", "A task's committed event time, since the epoch", "role", "partition")
SESSIONS = _gauge("open_sessions", "Sessions that a task holds", "role", "partition")
TIMERS = _gauge("timers", "Running timers of YAML rules; beyond 500 sessions, from a sample", "role", "partition")
RESTORE = _gauge("restore_remaining_offsets", "Changelog offsets that a restore has yet to read", "role", "partition")
LAG = _gauge("source_lag_offsets", "Offsets of a source partition that are not read yet", "source", "partition")
LATENESS = _gauge("lateness_seconds", "How far a source's events may lag at present", "source", "partition")
WAITING = _gauge("time_waiting", "1 while a source partition's time waits", "source", "partition", "reason")
OUTBOX_AGE = _gauge("outbox_age_seconds", "How long the oldest undelivered response has waited", "sink", "partition")
PAUSED = _gauge("paused_partitions", "Source partitions that flow control holds back")
WANTED = _gauge("tasks_wanted", "Tasks that a role has, in all workers together", "role")
TROUBLE = _gauge("trouble", "1 while something needs an operator", "kind", "subject")
LAST_LOSS = _gauge("last_loss_seconds", "When this was last lost, since the epoch", "kind", "subject")
LAST_DEAD_LETTER = _gauge("last_dead_letter_seconds", "When a dead letter was last committed, since the epoch", "role")
DISK_USED = _gauge("disk_used_bytes", "What the copies of state in the worker's data folder take")
DISK_FREE = _gauge("disk_free_bytes", "What is left on the disk of that folder")
VERSION = _gauge("version", "The newest version that all of the application's tasks have changed to")
BROKER_UP = _gauge("broker_up", "1 while Kafka answers")


def count_dead_letters(role: str, count: int) -> None:
    """Alerts go by the time. A counter shows no rise for what it counted before its first scrape."""
    if count:
        DEAD_LETTERS.labels(role).inc(count)
        LAST_DEAD_LETTER.labels(role).set_to_current_time()

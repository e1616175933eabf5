"""What a task counts itself, in `Task.counts`."""

EVENTS = "events"  # taken in by sense
LATE = "late"  # handled at their partition's time, or refused
STEPS = "steps"  # items handled by a service's stages

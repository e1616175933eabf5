"""The names in `Task.counts`."""

EVENTS = "events"  # taken in by sense
LATE = "late"  # handled at their partition's time, or refused
STEPS = "steps"  # items handled by a service's stages
NO_KEY = "no_key"  # events that joined no session of a correlation set
DUPLICATES = "duplicates"  # dropped by `dedupe`
FEEDBACK_IGNORED = "feedback_ignored"  # for no open request of an action
SILENCED = "silenced"  # firings dropped by `silence`
MATCHES_CAPPED = "matches_capped"  # open SQL matches that were ended early, because their key had too many

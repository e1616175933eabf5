"""The names of what operators count and measure."""

# In `TaskContext.counts`
NO_KEY = "no_key"  # events that joined no session of a correlation set
DUPLICATES = "duplicates"  # dropped by `dedupe`
FEEDBACK_IGNORED = "feedback_ignored"  # for no open request of an action
SILENCED = "silenced"  # firings dropped by `silence`
MATCHES_CAPPED = "matches_capped"  # open SQL matches that were ended early, because their key had too many
ROWS_TOO_LATE = "rows_too_late"  # left out by a SQL query, because their window had ended

# In `TaskContext.gauges`
SESSIONS = "sessions"  # that are open; costs nothing
TIMERS = "timers"  # that are running; reads every row, so only `run` asks, at its end
TIMERS_ESTIMATED = "timers_estimated"  # those of YAML rules, from a sample

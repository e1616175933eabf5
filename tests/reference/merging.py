"""What becomes of two sessions that one event links."""


def merge_sessions(sessions, steps):
    """Merges all into the first, which is the oldest. Notes in each rule's step what holds only now."""
    kept, *others = sessions
    for rule, step in steps.items():
        sides = [session.states[rule] for session in sessions]
        before = set().union(*map(_holding, sides))
        for side in sides[1:]:
            for state, other in zip(sides[0].family(), side.family(), strict=True):
                _merge_states(state, other)
        for place, name, key in _holding(sides[0]) - before:
            step.forced.add((sides[0].family()[place], name, key))
            sides[0].run.seen["merge made a precondition hold"] += 1
        step.forced |= {(state, name) for state in sides[0].family() for name in state.nodes}  # joins look again
    for other in others:
        kept.links |= other.links
        kept.events = _in_order(kept.events, other.events)
        kept.closes = min((time for time in (kept.closes, other.closes) if time is not None), default=None)


def _holding(top):
    return {
        (place, name, key)
        for place, state in enumerate(top.family())
        for name, node in state.nodes.items()
        for key in ("after", "start", "stop", "pause", "resume")
        if key in node and state.holds(name, key, merging=True)
    }


def _in_order(events, others):
    return sorted({*events, *others}, key=lambda event: event.serial)


def _merge_states(state, other):
    state.events = _in_order(state.events, other.events)
    state.combined |= other.combined
    for mine, theirs in (
        (state.active, other.active),
        (state.uncleared, other.uncleared),
        (state.watches, other.watches),
    ):
        for key, entry in theirs.items():
            if key not in mine or entry.order > mine[key].order:
                mine[key] = entry
    for name, watch in state.watches.items():  # only the current result is active
        for port, result in (("true", True), ("false", False)):
            if watch.result is not result:
                state.active.pop((name, port), None)
    for name, timer in other.timers.items():
        state.run.seen["merge of running timers"] += name in state.timers
        if name not in state.timers or timer.due < state.timers[name].due:
            state.timers[name], timer.state = timer, state
    for name, timer in other.paused.items():
        if name not in state.paused or timer.left < state.paused[name].left:
            state.paused[name], timer.state = timer, state
    for name in state.paused.keys() & state.timers.keys():
        state.run.seen["merge of a paused and a running timer"] += 1
        del state.paused[name]
    other.timers = {}
    for name, count in other.fired.items():
        state.fired[name] = state.fired.get(name, 0) + count
    for name, end in other.silent_until.items():
        state.silent_until[name] = max(end, state.silent_until.get(name, end))

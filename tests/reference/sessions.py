"""Correlation sets: which session an event belongs to, and when a session ends."""

from dataclasses import dataclass, field

from tests.reference.expressions import Scope, value_of


@dataclass(eq=False)
class Session:
    key: tuple
    opened: int  # the step that opened it
    links: set = field(default_factory=set)  # every (partition value, band, key) that leads here
    events: list = field(default_factory=list)
    states: dict = field(default_factory=dict)  # by rule
    memory: dict = field(default_factory=dict)  # a Python service's
    closes: int | None = None  # once it is complete and lingers
    open: bool = True

    def timers(self):
        return [timer for state in self.states.values() for timer in state.running_timers()]


class Correlation:
    """The sessions of one correlation set in one service."""

    def __init__(self, application, name, seen):
        self.application, self.seen = application, seen
        self.declared = application["correlations"][name]
        self.bands = bands_of(application, name)
        self.sessions = []  # the open ones, oldest first

    def takes(self, event):
        return any(event.is_a(name) for band in self.bands for name in band.get("match") or band["references"])

    def links_of(self, event):
        """A list of links for each session that the event goes to: more than one only with `each`."""
        scope = Scope(event.time, None, self.seen, names=event.data)
        partition = event.data[self.declared["partition_by"]] if "partition_by" in self.declared else ""
        links = []
        for number, band in enumerate(self.bands):
            listed = band.get("match") or band["references"]
            if not (name := next((name for name in event.types if name in listed), None)):
                continue
            written = listed[name]
            if isinstance(written, dict):
                elements = dict.fromkeys(value_of(written["each"], scope) or [])
                self.seen["band each"] += len(elements) > 1
                return [[(partition, number, self._canonical(band, (element,)))] for element in elements]
            parts = written if isinstance(written, list) else [written]
            keys = [tuple(value_of(part, scope) for part in parts)]
            if "references" in band:
                keys.append((event.id,))
            links += [(partition, number, self._canonical(band, key)) for key in keys if None not in key]
        self.seen["null key"] += not links
        return [links] if links else []

    def _canonical(self, band, key):
        for row in self.application["knowledge"][band["knowledge"]]["synonyms"] if "knowledge" in band else ():
            if key[0] in row[1:]:
                self.seen["band knowledge"] += 1
                return (row[0],)
        return key

    def linked(self, links):
        found = [session for session in self.sessions if session.links & set(links)]
        for _, number, key in (link for session in found for link in session.links & set(links)):
            self.seen["band references" if "references" in self.bands[number] else "band match"] += 1
            self.seen["band composite"] += len(key) > 1
            self.seen["band set"] += any("set" in band for band in self.declared.get("bands", ()))
            self.seen["partition_by"] += "partition_by" in self.declared
        return found

    def close(self, session):
        session.open = False
        self.sessions.remove(session)

    def close_if_complete(self, session, now):
        wanted = self.declared.get("complete")
        if not wanted or any(sum(e.is_a(name) for e in session.events) < count for name, count in wanted.items()):
            return
        if "linger" not in self.declared:
            self.seen["complete"] += 1
            self.close(session)
        elif session.closes is None:
            self.seen["linger"] += 1
            session.closes = now + self.declared["linger"]

    def ends(self, session):
        """The times at which the session will end unless something happens; one of them may be past."""
        times = [] if session.closes is None else [session.closes]
        if self.declared["expire"] != "never" and not session.timers():
            times.append(session.events[-1].handled + self.declared["expire"])
        return times


def bands_of(application, name):
    declared = application["correlations"][name]
    written = declared.get("bands") or [{key: declared[key] for key in ("match", "knowledge") if key in declared}]
    return [inner for band in written for inner in (bands_of(application, band["set"]) if "set" in band else [band])]

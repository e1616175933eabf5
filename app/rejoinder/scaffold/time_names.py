"""How likely a field is to hold its record's time, by its name."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_BEST = ("timestamp", "eventtime", "eventtimestamp", "time", "ts", "at", "datetime", "occurredat", "timetimestamp")
_OF_TIMES = frozenset(("timestamp", "time", "ts", "at", "date", "datetime", "epoch", "when", "created", "updated"))
_OF_OTHER_TIMES = frozenset(("expires", "expiry", "due", "birth", "born", "birthday", "until", "deadline", "valid"))
LIKELY = len(_BEST)  # the ranks below it are those of names that mean nothing else
UNLIKELY = LIKELY + 2


def _words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def suggests_a_time(name: str) -> bool:
    return not _OF_TIMES.isdisjoint(_words(name))


def rank_of(name: str) -> int:
    """Lower is likelier."""
    words = _words(name)
    if "".join(words) in _BEST:
        return _BEST.index("".join(words))
    if not _OF_OTHER_TIMES.isdisjoint(words):
        return UNLIKELY
    return len(_BEST) if suggests_a_time(name) else len(_BEST) + 1

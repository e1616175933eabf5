"""What `run` says on standard error: progress, dead letters and the summary."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TextIO

from rejoinder.kernel import counts
from rejoinder.model.problems import counted
from rejoinder.model.times import format_time
from rejoinder.sections import meters

_PAUSES = {True: (1.0, 0.2), False: (10.0, 10.0)}  # seconds before and between progress lines, on a terminal or not
_COUNTED = {
    counts.LATE: "late",
    meters.DUPLICATES: "dropped as duplicates",
    meters.NO_KEY: "in no session for want of a key",
    meters.FEEDBACK_IGNORED: "ignored as feedback for no open request",
    meters.ROWS_TOO_LATE: "left out by a query, since their window had ended",
}
PASSED_ON = "(inputs that a sink takes)"


class Summary:
    def __init__(self, stream: TextIO, rules: Iterable[str]) -> None:
        self.responses = defaultdict(Counter[str], {rule: Counter[str]() for rule in rules})  # by rule and type
        self.dead_letters = 0
        self._stream, self._is_terminal = stream, stream.isatty()
        self._due = time.monotonic() + _PAUSES[self._is_terminal][0]
        self._is_showing = False
        self._notes: set[tuple[str, str]] = set()

    def progress(self, what: str, share: float | None) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _PAUSES[self._is_terminal][1]
        text = what if share is None else f"{what} ({share:.0%})"
        self._is_showing = self._is_terminal
        print(f"\r{text[-79:]}\x1b[K" if self._is_terminal else text + "\n", end="", file=self._stream, flush=True)

    def clear_progress(self) -> None:
        if self._is_showing:
            self._is_showing = False
            print("\r\x1b[K", end="", file=self._stream, flush=True)

    def _say(self, text: str) -> None:
        """Causes quote the input, which must not steer the terminal."""
        self.clear_progress()
        print("".join(c if c.isprintable() else repr(c)[1:-1] for c in text), file=self._stream)

    def dead_letter(self, origin: str, cause: str) -> None:
        self.dead_letters += 1
        self._say(f"dead letter: {origin}: {cause}")

    def note(self, file: str, text: str) -> None:
        if (file, text) not in self._notes:
            self._notes.add((file, text))
            self._say(f"note: {file}: {text}")

    def finish(self, counts: Mapping[str, int], skipped: int, span: tuple[int, int] | None, timers: int) -> None:
        """`span` is the time of the first event and the time at which the run stopped."""
        self.clear_progress()
        events = counted(counts.get("taken", 0), "event")
        self._say(f"{events}, from {format_time(span[0])} to {format_time(span[1])}" if span else events)
        for name, words in _COUNTED.items():
            if counts.get(name):
                self._say(f"  {counts[name]:,} {words}")
        if skipped:
            self._say(f"{counted(skipped, 'record')} skipped: tombstones, or types that the source does not list")
        self._say(counted(sum(made.total() for made in self.responses.values()), "response"))
        width = max(map(len, self.responses), default=0)
        for rule, made in sorted(self.responses.items()):
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(made.items()))
            self._say(f"  {rule:<{width}}  {made.total():,}" + (f" ({kinds})" if len(made) > 1 else ""))
        if counts.get(meters.MATCHES_CAPPED):
            self._say(f"{counts[meters.MATCHES_CAPPED]:,} of the open matches ended early, at the cap for one key")
        if counts.get(meters.SILENCED):
            self._say(f"{counted(counts[meters.SILENCED], 'firing')} silenced")
        hint = "; `--until +DURATION` runs time on" if timers else ""
        self._say(f"{counted(timers, 'timer')} still pending{hint}")
        if self.dead_letters:
            self._say(counted(self.dead_letters, "dead letter"))

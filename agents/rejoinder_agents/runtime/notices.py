"""Warnings that may come thousands of times a second."""

import logging
import time

from rejoinder.model.problems import counted

log = logging.getLogger(__name__)
PAUSE = 10  # seconds between two lines about one subject


class Notices:
    """Logs the first at once, and then one line for each pause that had more."""

    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}
        self._held: dict[str, tuple[int, str]] = {}

    def add(self, subject: str, count: int, example: str) -> None:
        self._held[subject] = self._held.get(subject, (0, ""))[0] + count, example
        self.flush()

    def flush(self) -> None:
        now = time.monotonic()
        for subject in [subject for subject in self._held if now >= self._quiet_until.get(subject, 0)]:
            count, example = self._held.pop(subject)
            log.warning("%s; %s", counted(count, subject), example.replace("\n", " "))
            self._quiet_until[subject] = now + PAUSE

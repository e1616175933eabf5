"""How much work one checkpoint may hold. It must commit within a transaction's timeout, also under a quota."""

import time

_FIRST, _LEAST = 1 / 32, 1 / 256
_GROWTH = 1.25  # slowly, since a quota lets a burst through and punishes it afterwards
_QUICK, _SLOW = 1.5, 4  # seconds for a commit
_LONGEST_PAUSE = 30
_CALM = 10  # seconds without throttling, after which it grows again


class Allowance:
    """`share` is the part of the largest checkpoint that is allowed now, to each task of a worker."""

    def __init__(self) -> None:
        self.share = _FIRST
        self.not_before = 0.0  # a quota's delay is waited out before the next transaction, and not inside it
        self.has_met_quota = False
        self._throttled_at = -_CALM - 1.0

    def committed(self, share: float, took: float, was_full: bool, throttled: float) -> None:
        """`share` is what that checkpoint was allowed, so that tasks which commit together count once."""
        now = time.monotonic()
        if throttled:
            self._throttled_at, self.has_met_quota = now, True
            self.not_before = max(self.not_before, now + min(throttled, _LONGEST_PAUSE))
        if took > _SLOW or throttled > _QUICK:
            self._shrink_to(share * _QUICK / max(took, 2 * throttled))
        elif was_full and took < _QUICK and now - self._throttled_at > _CALM:
            self.share = max(self.share, min(1, share * _GROWTH))

    def failed(self, share: float, took: float, throttled: float) -> None:
        self.has_met_quota |= throttled > 0
        if took > _SLOW:
            self._shrink_to(share / 8)

    def _shrink_to(self, share: float) -> None:
        self.share = max(_LEAST, min(self.share, share))

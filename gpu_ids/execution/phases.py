"""Where a run's wall time went."""

import time
from collections import defaultdict

_began: list[float] = []


def count_from(moment: float) -> None:
    """The next study counts its time from that reading of ``time.perf_counter``."""
    _began[:] = [moment]


def seconds_before() -> float:
    return time.perf_counter() - _began.pop() if _began else 0.0


class Phases:
    """Every moment belongs to the phase that is named next."""

    def __init__(self, before: float = 0.0) -> None:
        """``before`` are the seconds that starting up has already taken."""
        self.seconds = defaultdict(float, {"start-up": before} if before else {})
        self._since = time.perf_counter()

    def end(self, phase: str) -> None:
        now = time.perf_counter()
        self.seconds[phase] += now - self._since
        self._since = now

    def move(self, seconds: float, source: str, target: str) -> None:
        """Some of a phase was measured as something more particular."""
        seconds = min(seconds, self.seconds[source])
        self.seconds[source] -= seconds
        self.seconds[target] += seconds

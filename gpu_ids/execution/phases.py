"""Account for a run's wall time, phase by phase."""

import time
from collections import defaultdict

_began: list[float] = []


def count_from(moment: float) -> None:
    """Make the next study count its time from that reading of ``time.perf_counter``."""
    _began[:] = [moment]


def seconds_before() -> float:
    """The seconds since the moment given to ``count_from``, which is then forgotten; else 0."""
    return time.perf_counter() - _began.pop() if _began else 0.0


class Phases:
    """The seconds spent in each phase. A phase is named when it ends, so no moment is left out."""

    def __init__(self, before: float = 0.0) -> None:
        """``before`` is the time in seconds that starting up has already taken."""
        self.seconds = defaultdict(float, {"start-up": before} if before else {})
        self._since = time.perf_counter()

    def end(self, phase: str) -> None:
        """Add the time since the last call to ``phase``."""
        now = time.perf_counter()
        self.seconds[phase] += now - self._since
        self._since = now

    def move(self, seconds: float, source: str, target: str) -> None:
        """Move time from a general phase to a more specific one that was measured within it."""
        seconds = min(seconds, self.seconds[source])
        self.seconds[source] -= seconds
        self.seconds[target] += seconds

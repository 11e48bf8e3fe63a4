"""What a study is doing, and how long it has left."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from gpu_ids.study.folds import ALL_TRAINING
from gpu_ids.study.keys import Job, Key
from gpu_ids.study.plan import Plan

Progress = Callable[[int, int, str], None]
"""Told the cells done, the cells in all, and what is starting."""


class ProgressReporter:
    """Called as each unit starts."""

    def __init__(self, plan: Plan, progress: Progress | None) -> None:
        self._plan, self._progress, self._workers = plan, progress, set[str]()
        self._units, self._cells = set[Key](), set[Key]()
        self._phase = ""

    def expect(self, jobs: Sequence[Job], phase: str) -> None:
        """The search and the extra rounds add work as they go, so their end cannot be foreseen."""
        self._phase = phase
        self._cells |= {key for job in jobs for key in job if key.is_cell}
        self._units |= {key for job in jobs for key in job}

    def __call__(self, key: Key, worker: str) -> None:
        self._workers.add(worker)
        if not self._progress:
            return
        unit = "repeat" if self._plan.study.single_split else "fold"
        where = "all rows" if key.fold == ALL_TRAINING else f"{unit} {key.fold + 1}"
        doing = f"selecting by {key.selection}" if key.selection else "cleaning"
        features = f"a list of {len(key.columns)}" if key.columns else key.subject.label
        doing = f"{key.model} on {features}" if key.model else doing
        done = len(self._cells.intersection(self._plan.outcomes))
        left = f"{self._phase}; " if self._phase else ""
        if done and not self._phase:
            until = "until the search" if self._plan.study.search else "left"
            left = f"about {_duration(self.seconds_left())} {until}; "
        self._progress(done, len(self._cells), f"{left}{key.backend}, {where}: {doing}")

    def seconds_left(self) -> float:
        """A unit takes what it took in other folds; failing that, what its model's others took."""
        alike, related = defaultdict(list), defaultdict(list)
        for key, outcome in self._plan.outcomes.items():
            seconds = max(0, outcome.seconds - (outcome.value.compile_s if outcome.value else 0))
            alike[key.subject].append(seconds)
            for group in ((key.backend, key.model), bool(key.model)):
                related[group].append(seconds)
        total = 0.0
        for kind, left in Counter(
            key.subject for key in self._units - self._plan.outcomes.keys()
        ).items():
            backend, model = kind.backend, kind.model
            known = alike[kind] or related[backend, model] or related[bool(model)] or [0]
            total += left * fmean(known)
        return total / len(self._workers)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"

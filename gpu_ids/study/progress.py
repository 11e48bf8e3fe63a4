"""What a study is doing, and how long it has left."""

from collections import Counter, defaultdict
from collections.abc import Callable
from statistics import fmean

from gpu_ids.study.plan import Key, Plan

Progress = Callable[[int, int, str], None]
"""Told the cells done, the cells in all, and what is starting."""


class ProgressReporter:
    """Called as each unit starts."""

    def __init__(self, plan: Plan, progress: Progress | None) -> None:
        self._plan, self._progress, self._workers = plan, progress, set[str]()
        self._cells = set(plan.cell_keys())
        self._planned = Counter(key[1:] for key in (*plan.selection_keys(), *self._cells))

    def __call__(self, key: Key, worker: str) -> None:
        self._workers.add(worker)
        if not self._progress:
            return
        unit = "repeat" if self._plan.study.single_split else "fold"
        doing = f"selecting by {key.selection}" if key.selection else "cleaning"
        doing = f"{key.model} on {key.selection}" if key.model else doing
        done = len(self._cells.intersection(self._plan.outcomes))
        left = f"about {_duration(self.seconds_left())} left; " if done else ""
        self._progress(
            done, len(self._cells), f"{left}{key.backend}, {unit} {key.fold + 1}: {doing}"
        )

    def seconds_left(self) -> float:
        """A unit takes what it took in other folds; failing that, what its model's others took."""
        alike, related = defaultdict(list), defaultdict(list)
        for key, outcome in self._plan.outcomes.items():
            seconds = max(0, outcome.seconds - (outcome.value.compile_s if outcome.value else 0))
            alike[key[1:]].append(seconds)
            for group in ((key.backend, key.model), bool(key.model)):
                related[group].append(seconds)
        total = 0.0
        for kind, planned in self._planned.items():
            backend, _, model = kind
            known = alike[kind] or related[backend, model] or related[bool(model)] or [0]
            total += (planned - len(alike[kind])) * fmean(known)
        return total / len(self._workers)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"

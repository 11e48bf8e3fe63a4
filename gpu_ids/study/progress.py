"""Report what a study is doing, and estimate how long it has left."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from gpu_ids.study.folds import ALL_TRAINING
from gpu_ids.study.keys import Job, Key
from gpu_ids.study.plan import Plan

Progress = Callable[[int, int, str], None]
"""A function that is given the cells done, the cells in all, and a description of what is
starting. Both counts are of the first round, so the total never changes."""


class ProgressReporter:
    """Calls the user's ``progress`` function as each unit starts."""

    def __init__(self, plan: Plan, progress: Progress | None) -> None:
        self._plan = plan
        self._progress = progress
        self._workers: set[str] = set()
        self._units: set[Key] = set()
        self._cells: set[Key] = set()
        self._phase = ""

    def expect(self, jobs: Sequence[Job], phase: str) -> None:
        """Start a phase, whose name is empty for the first round.

        Only that round is counted and gets an estimate of its time, since later phases add work as
        they go.
        """
        self._phase = phase
        if not phase:
            self._units = {key for job in jobs for key in job}
            self._cells = {key for key in self._units if key.is_cell}

    def __call__(self, key: Key, worker: str) -> None:
        self._workers.add(worker)
        if not self._progress:
            return
        done = len(self._cells.intersection(self._plan.outcomes))
        description = self._describe(key)
        if self._phase:
            description = f"{self._phase}; {description}"
        elif done:
            until = "until the search" if self._plan.study.search else "left"
            description = f"about {_duration(self.seconds_left())} {until}; {description}"
        self._progress(done, len(self._cells), description)

    def seconds_left(self) -> float:
        """Estimate the time of the units that are left.

        A unit is expected to take what it took in other folds. Failing that, the mean of its
        model's other cells is used, and then the mean of all fits, or of all other units.
        """
        by_subject, by_model, by_is_fit = defaultdict(list), defaultdict(list), defaultdict(list)
        for key, outcome in self._plan.outcomes.items():
            seconds = max(0, outcome.seconds - (outcome.value.compile_s if outcome.value else 0))
            by_subject[key.subject].append(seconds)
            by_model[key.backend, key.model].append(seconds)
            by_is_fit[bool(key.model)].append(seconds)
        left = Counter(key.subject for key in self._units - self._plan.outcomes.keys())
        total = 0.0
        for subject, count in left.items():
            known = (
                by_subject[subject]
                or by_model[subject.backend, subject.model]
                or by_is_fit[bool(subject.model)]
            )
            if known:
                total += count * fmean(known)
        return total / len(self._workers)

    def _describe(self, key: Key) -> str:
        noun = "repeat" if self._plan.study.single_split else "fold"
        where = "all rows" if key.fold == ALL_TRAINING else f"{noun} {key.fold + 1}"
        if key.model:
            features = f"a list of {len(key.columns)}" if key.columns else key.subject.label
            doing = f"{key.model} on {features}"
        elif key.selection:
            doing = f"selecting by {key.selection}"
        else:
            doing = "cleaning"
        return f"{key.backend}, {where}: {doing}"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"

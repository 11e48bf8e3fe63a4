"""The search for the fewest features that are as good as all of them."""

import math
from collections.abc import Iterator

import pandas as pd

from gpu_ids.results.cells import KEY, Configuration
from gpu_ids.results.comparison import Comparison
from gpu_ids.results.facts import SearchFacts
from gpu_ids.results.summary import SEARCH_COLUMNS
from gpu_ids.study.plan import Plan
from gpu_ids.study.rounds import Rounds
from gpu_ids.study.schedule import Schedule
from gpu_ids.study_options import RANKING


def sizes_below(features: int) -> Iterator[int]:
    """Three quarters, a half, and then steps that end one at a time."""
    size = features // 2
    if size < (first := 3 * features // 4):
        yield first
    while size:
        yield size
        size = min(size - 1, math.ceil(size * (0.5 if size > 64 else 0.7 if size > 10 else 0.8)))


class Search:
    """Sizes are tried in a fixed order, from large to small, and none counts after the first that
    is not shown to be as good. So however many are tried, a wrong one passes as rarely as if it
    had been tried alone."""

    def __init__(
        self, plan: Plan, schedule: Schedule, rounds: Rounds, backend: str, model: str
    ) -> None:
        self._plan, self._schedule, self._rounds = plan, schedule, rounds
        self._backend, self._model, self._folds = backend, model, range(len(plan.folds.first))
        self._tried: dict[int, Comparison] = {}
        self._passed: list[int] = []

    def run(self) -> None:
        sizes = sizes_below(min(len(self._plan.useful(n, self._backend)) for n in self._folds))
        for size in sizes:
            if not ((found := self._try(size, settle=True)) and found.is_good):
                break
            self._passed.append(size)
            # One size may lose an attack by chance; two in a row show that the end has come.
            if self._passed[1:] and not any(self._tried[k].is_usable for k in self._passed[-2:]):
                break
        # The rest of the curve, in longer steps, only shows where the subsets get worse.
        for size in sizes:
            if not self._tried or (last := min(self._tried)) == self.facts.worse_at:
                break
            if size <= 0.7 * last and not self._try(size, settle=False):
                break

    @property
    def facts(self) -> SearchFacts:
        usable = [size for size in self._passed if self._tried[size].is_usable]
        worse = [size for size, found in self._tried.items() if found.verdict.name == "worse"]
        return SearchFacts(
            backend=self._backend,
            model=self._model,
            sizes=list(self._tried),
            as_good_from=min(self._passed, default=None),
            worse_at=max(worse, default=None),
            selection=self._configuration(min(usable)).selection if usable else None,
        )

    def curve(self, untimed: pd.DataFrame) -> pd.DataFrame:
        """``untimed`` are the results of its cells, among others."""
        first = untimed[untimed.fold < len(self._folds)].groupby(KEY)[
            ["attack_recall", "fpr", "cost"]
        ]
        rows = []
        for size, found in self._tried.items():
            key = self._configuration(size)
            rates = first.get_group(key).mean().to_dict()
            rows.append(key._asdict() | {"n_features": size} | rates | found.row)
        return pd.DataFrame(rows, columns=SEARCH_COLUMNS)

    def _configuration(self, size: int) -> Configuration:
        return Configuration(self._backend, f"{RANKING}:k={size}", self._model)

    def _try(self, size: int, settle: bool) -> Comparison | None:
        """None, if a cell failed."""
        tried, rounds = self._configuration(size), self._rounds
        wanted = {(tried.backend, tried.model): [tried.selection]}
        self._schedule.run(self._plan.jobs(self._folds, wanted), "searching")
        if settle:
            rounds.settle([tried], only_if_usable=True)
        if not (rounds.is_complete(tried) and (found := rounds.comparison(tried))):
            return None
        self._tried[size] = found
        return found

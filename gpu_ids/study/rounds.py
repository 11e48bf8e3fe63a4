"""Extra rounds of folds or seeds, for the comparisons that the first round leaves open."""

from collections import defaultdict
from collections.abc import Iterable

from gpu_ids.results.cells import Configuration
from gpu_ids.results.comparison import Comparer, Comparison, Pair
from gpu_ids.study.plan import Key, Plan
from gpu_ids.study.schedule import Schedule
from gpu_ids.study_options import BASELINE


class Rounds:
    """What is run follows from the outcomes alone, so a resumed study takes the same path."""

    def __init__(self, plan: Plan, schedule: Schedule) -> None:
        self._plan, self._schedule, self._first = plan, schedule, len(plan.folds.first)
        lucky = [
            label for label, each in plan.lineup.models.items() if each.example().start_matters
        ]
        self.comparer = Comparer(plan.study, plan.table, self._first, lucky)
        self._fits: dict[Configuration, int] = {}

    def comparison(self, configuration: Configuration) -> Comparison | None:
        """On every round that it has had. None, if no fit can be compared."""
        pairs = self._pairs(configuration, self._fits.get(configuration, self._first))
        return self.comparer.compare(pairs, configuration not in self._fits) if pairs else None

    def is_complete(self, configuration: Configuration) -> bool:
        return len(self._pairs(configuration, self._first)) == self._first

    def settle(self, configurations: Iterable[Configuration], only_if_usable: bool = False) -> None:
        """With ``only_if_usable``, one that loses an attack is left as it is."""
        waiting = [
            each for each in configurations if each not in self._fits and self.is_complete(each)
        ]
        self._fits |= dict.fromkeys(waiting, self._first)
        for rounds in self.comparer.rounds[1:]:
            waiting = [each for each in waiting if self._is_open(each, only_if_usable)]
            wanted = defaultdict[tuple[str, str], list[str]](lambda: [BASELINE])
            for backend, selection, model in waiting:
                wanted[backend, model].append(selection)
            fits = rounds * self._first
            self._schedule.run(self._plan.jobs(range(self._first, fits), wanted), "extra rounds")
            # A round in which a cell fails is not used, lest only the lucky fits count.
            waiting = [each for each in waiting if len(self._pairs(each, fits)) == fits]
            self._fits |= dict.fromkeys(waiting, fits)

    def _is_open(self, configuration: Configuration, only_if_usable: bool) -> bool:
        found = self.comparison(configuration)
        return bool(found and found.verdict.is_open and not (only_if_usable and found.lost))

    def _pairs(self, configuration: Configuration, fits: int) -> list[Pair]:
        plan, (backend, selection, model), pairs = self._plan, configuration, []
        for number in range(fits):
            keys = [Key(number, backend, label, model) for label in (selection, BASELINE)]
            # On another backend than the search's, the size that it found ran only when timed.
            keys = [key if key in plan.outcomes else key._replace(again=True) for key in keys]
            if all(key in plan.outcomes and plan.outcomes[key].value for key in keys):
                pairs.append((plan.folds[number], plan.cell(keys[0]), plan.cell(keys[1])))
        return pairs

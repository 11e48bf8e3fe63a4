"""Search for the fewest features that are as good as all of them.

Each fold ranks the features on its own training rows. A *size* k is the top k of each ranking.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpu_ids.evaluation.selections import most_typical_first
from gpu_ids.judge.verdict import GOOD, WITHIN_MARGINS
from gpu_ids.results.comparison import JudgedPair
from gpu_ids.study.keys import Subject
from gpu_ids.study.workbench import Workbench
from gpu_ids.study_options import RANKING

SHORT_LIST = 12
"""The search starts from this many features or just under, if that size is as good."""
LISTS_TRIED = 3
"""How many of the folds' own lists are checked at each size."""


@dataclass
class Search:
    """What the search with one model has found."""

    backend: str
    model: str
    tried: dict[int, JudgedPair] = field(default_factory=dict)
    """Each size's comparison, from the largest down."""
    within_margins: list[int] = field(default_factory=list)
    """The sizes that passed before the first that did not."""
    found: Subject | None = None
    """The size to recommend, if there is one."""
    columns: tuple[int, ...] = ()
    """The list of features to recommend for that size."""

    def subject(self, size: int) -> Subject:
        return Subject(self.backend, self.model, RANKING, size)

    @property
    def as_good(self) -> list[int]:
        """The sizes among ``within_margins`` that have a good verdict, smallest first."""
        return sorted(k for k in self.within_margins if self.tried[k].verdict.name in GOOD)

    @property
    def worse_at(self) -> int | None:
        """The largest size that is surely worse than all features."""
        worse = (size for size, found in self.tried.items() if found.verdict.name == "worse")
        return max(worse, default=None)


def sizes_below(features: int) -> Iterator[int]:
    """The sizes to try: three quarters of the features, a half, and then ever finer steps to 1."""
    three_quarters = 3 * features // 4
    size = features // 2
    if three_quarters > size:
        yield three_quarters
    while size:
        yield size
        if size > 64:
            factor = 0.5
        elif size > 10:
            factor = 0.7
        else:
            factor = 0.8
        size = min(size - 1, math.ceil(size * factor))


def search_for_fewest_features(work: Workbench, backend: str, model: str) -> Search:
    """Try sizes from large to small, and find a list for the smallest that is as good.

    A short list usually does, and then no longer one need be fitted. So the short sizes are tried
    first, and the search starts again from the largest only if they give no list.
    """
    plan = work.plan
    search = Search(backend, model)
    features = min(len(plan.usable_columns(fold, backend)) for fold in plan.first_round)
    sizes = list(sizes_below(features))
    short = [size for size in sizes if size <= SHORT_LIST]
    can_skip = 0 < len(short) < len(sizes) and _try_size(work, search, short[0])
    if can_skip and search.tried[short[0]].verdict.name in GOOD:
        _descend(work, search, short)
    if not search.found:
        _descend(work, search, sizes)
    search.tried = dict(sorted(search.tried.items(), reverse=True))
    return search


def _descend(work: Workbench, search: Search, sizes: list[int]) -> None:
    """Try these sizes in turn, and then the lists of those that are as good.

    This is fixed-sequence testing: no size counts after the first that is not surely within the
    margins, so a wrong one passes as rarely as if it had been tried alone.
    """
    search.within_margins = []
    remaining = iter(sizes)
    tried: list[int] = []
    for size in remaining:
        if not _try_size(work, search, size):
            break
        tried.append(size)
        # More rounds cost a ranking for every fold. That is wasted once no size is level, and on a
        # size that is already measured to lose more than the margin.
        may_pass = search.tried[size].comparison.evidence.judged.value > -work.plan.study.margin
        if may_pass and any(search.tried[each].comparison.is_level for each in tried[-2:]):
            work.add_rounds_until_decided([search.subject(size)])
            _try_size(work, search, size)
        if search.tried[size].verdict.name not in WITHIN_MARGINS:
            break
        search.within_margins.append(size)
    # Go on through the remaining sizes in longer steps, only to show where subsets get worse.
    for size in remaining:
        if not tried or search.tried[tried[-1]].verdict.name == "worse":
            break
        if size <= 0.7 * tried[-1]:
            if not _try_size(work, search, size):
                break
            tried.append(size)
    for size in search.as_good:
        if columns := _list_that_passes(work, search.subject(size)):
            search.found = search.subject(size)
            search.columns = columns
            return


def _try_size(work: Workbench, search: Search, size: int) -> bool:
    """Fit and judge one size. Returns False if a cell failed."""
    subject = search.subject(size)
    work.run([subject], "searching")
    if not (work.is_complete(subject) and (found := work.comparison(subject))):
        return False
    search.tried[size] = found
    return True


def _list_that_passes(work: Workbench, subject: Subject) -> tuple[int, ...]:
    """Find one fold's list of this size that is level in all the folds, and once deployed.

    Each fold ranked its own rows, so a size can pass although one fold's list lacks a feature that
    a rare attack needs. A list was chosen on most of the rows that check it here. The check can
    therefore only reject, and none of its figures is reported. The result is empty if no list
    passes.
    """
    plan = work.plan
    lists = [tuple(plan.chosen(subject, fold).value.kept) for fold in plan.first_round]
    for columns in most_typical_first(lists)[:LISTS_TRIED]:
        fixed = subject._replace(columns=columns) if len(set(lists)) > 1 else subject
        work.run([fixed], "searching")
        found = work.comparison(fixed) if work.is_complete(fixed) else None
        if not (found and found.comparison.is_level):
            continue
        # On one split, the list that will be exported can itself be tested on unseen rows.
        deployed = fixed if plan.study.single_split else subject
        work.measure_as_deployed([deployed])
        if not work.deployed_shortfall(deployed, subject.baseline):
            if deployed in work.deployed:
                work.deployed[subject] = work.deployed[deployed]
            return columns
    return ()

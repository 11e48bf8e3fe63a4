"""One backend's part of one run: what a report compares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from gpu_ids.judge.choice import with_skill
from gpu_ids.results.advice import Recommendation
from gpu_ids.results.facts import Facts
from gpu_ids.results.run import Run, run_names
from gpu_ids.study_options import OPTIONS

_WORK = [name for name, each in OPTIONS.items() if not each.metadata.get("same_work")]


@dataclass(frozen=True, eq=False)
class BackendResults:
    name: str
    run: Run
    backend: str

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._of_backend(self.run.summary)

    @cached_property
    def results(self) -> pd.DataFrame:
        return self._of_backend(self.run.results)

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """With ``shown`` and ``shown_full``: each class's recall where the verdict looked."""
        rows = self._of_backend(self.run.per_class)
        return rows.assign(
            shown=rows.judged_recall.fillna(rows.recall),
            shown_full=rows.judged_recall_full.fillna(rows.recall_full),
            lost=rows.lost.astype(bool),
        )

    @cached_property
    def search(self) -> pd.DataFrame:
        return self._of_backend(self.run.search)

    @cached_property
    def against(self) -> pd.DataFrame:
        """The comparisons with the selection of ``--against``, under the summary's usual names."""
        rows = self.summary[self.summary.against_verdict.notna()]
        rows = rows[rows.selection != rows.against]
        compared = rows.filter(like="against_").rename(columns=lambda name: name[len("against_") :])
        return rows[["model", "selection", "n_features", "folds_ok", "disturbed"]].join(compared)

    def classes(self, model: str, selection: str) -> pd.DataFrame:
        """Its attack classes, from the one that falls most."""
        rows = self.per_class
        rows = rows[(rows.model == model) & (rows.selection == selection) & (rows.level == "class")]
        return rows.loc[(rows.shown - rows.shown_full).sort_values(kind="stable").index]

    @property
    def is_matched(self) -> bool:
        """Whether its verdicts compared at equal false-positive rates, and not at 0.5."""
        return self.run.facts.most_rounds is not None

    @cached_property
    def done(self) -> pd.DataFrame:
        """The summary's rows that have a result, with ``skill``: recall less false positives."""
        return with_skill(self.summary, self.run.facts.study)

    @cached_property
    def tested_benign(self) -> int:
        """The benign rows in one pass over the test rows."""
        return round(self.done.tested_benign.max()) if len(self.done) else 0

    @cached_property
    def models(self) -> dict[tuple[str, str], dict[str, Any]]:
        """The stored details, by model and selection."""
        return {(entry["model"], entry["selection"]): entry for entry in self._details("models")}

    @cached_property
    def selections(self) -> list[dict[str, Any]]:
        """How often each selection kept each feature."""
        return self._details("selections")

    @property
    def advice(self) -> Recommendation | None:
        advised = self.run.facts.recommendations
        return next((each for each in advised if each.backend == self.backend), None)

    def best_subset(self, model: str) -> pd.Series | None:
        """Its row of ``done``."""
        label = self.advice and self.advice.best_subsets.get(model)
        rows = self.done[(self.done.model == model) & (self.done.selection == label)]
        return rows.iloc[0] if len(rows) else None

    @property
    def simulated(self) -> bool:
        return bool((self.results.device == "simulator").any())

    def did_the_work_of(self, other: "BackendResults") -> bool:
        """Whether the flows and their splits were the same, so that times can be compared."""

        def work(facts: Facts) -> list[Any]:
            options = [getattr(facts.study, name) for name in _WORK]
            files = [file.sha256 for file in facts.files]
            return [files, facts.features, facts.data.rows, facts.data.samples, options]

        ours, theirs = self.run.facts, other.run.facts
        prints = (
            {ours.fingerprint, theirs.fingerprint}
            if ours.data.fingerprint and theirs.data.fingerprint
            else {}
        )
        return work(ours) == work(theirs) and len(prints) < 2

    def _of_backend(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame.backend == self.backend]

    def _details(self, kind: str) -> list[dict[str, Any]]:
        return [
            entry for entry in self.run.details.get(kind, ()) if entry["backend"] == self.backend
        ]


def split_by_backend(runs: Sequence[Run]) -> list[BackendResults]:
    """Within each run, the reference comes last."""
    return [
        BackendResults(f"{name}: {backend}" if runs[1:] else backend, run, backend)
        for name, run in zip(run_names(runs), runs, strict=True)
        for backend in run.facts.study.leading_backends
    ]


def gains(sides: Sequence[BackendResults]) -> tuple[BackendResults | None, pd.DataFrame]:
    """The reference, and how many times faster than its ``all`` each other cell is, and why.

    The reference is ``sklearn`` if it ran, and otherwise the first side.
    """
    real = [side for side in sides if not side.simulated]
    reference = next(
        (side for side in real if side.backend == "sklearn"), real[0] if real else None
    )
    rows = []
    for side in real:
        if reference and side is not reference and side.did_the_work_of(reference):
            theirs = reference.done.set_index(["model", "selection"]).total_s
            for row in side.done.itertuples():
                same, full = theirs.get((row.model, row.selection)), theirs.get((row.model, "all"))
                if same and full:
                    found = full / same, same / row.total_s, full / row.total_s
                    rows.append((side.name, row.model, row.selection, *found))
    columns = ["side", "model", "selection", "features", "backend", "both"]
    return reference, pd.DataFrame(rows, columns=columns)

"""The results of one run on one backend: the unit that the report shows and compares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.judge.choice import with_skill
from gpu_ids.results.advice import Recommendation
from gpu_ids.results.facts import Facts
from gpu_ids.results.run import RunRecord, run_names
from gpu_ids.store.migration import have_same_fingerprint
from gpu_ids.study_options import OPTIONS, Study

_OPTIONS_THAT_CHANGE_THE_WORK = [
    name for name, item in OPTIONS.items() if not item.metadata.get("same_work")
]


@dataclass(frozen=True, eq=False)
class BackendResults:
    """A run's tables and details, narrowed to one backend."""

    name: str
    """What the report calls these results: the backend, after the run's name if needed."""
    run: RunRecord
    backend: str

    @property
    def facts(self) -> Facts:
        return self.run.facts

    @property
    def study(self) -> Study:
        return self.run.facts.study

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._of_backend(self.run.summary)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The rows of ``results.csv``: one for each selection, model and fold."""
        return self._of_backend(self.run.results)

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """The rows of ``per_class.csv``, with the two recalls that the verdict compared.

        ``compared_recall`` is the subset's, and ``compared_recall_full`` that of all features.
        """
        rows = self._of_backend(self.run.per_class)
        return rows.assign(
            compared_recall=rows.judged_recall.fillna(rows.recall),
            compared_recall_full=rows.judged_recall_full.fillna(rows.recall_full),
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

    def attack_classes(self, model: str, selection: str) -> pd.DataFrame:
        """Return a configuration's attack classes, the largest fall in recall first."""
        rows = self.per_class
        rows = rows[(rows.model == model) & (rows.selection == selection) & (rows.level == "class")]
        return rows.loc[
            (rows.compared_recall - rows.compared_recall_full).sort_values(kind="stable").index
        ]

    @cached_property
    def completed(self) -> pd.DataFrame:
        """The summary's rows that have a result, with ``skill``: recall minus FPR."""
        return with_skill(self.summary, self.run.facts.study)

    @cached_property
    def tested_benign(self) -> int:
        """The number of benign rows in one pass over the test rows."""
        return round(self.completed.tested_benign.max()) if len(self.completed) else 0

    @cached_property
    def model_details(self) -> dict[tuple[str, str], dict[str, Any]]:
        """The stored curves, confusion matrices and latencies, by model and selection."""
        return {(entry["model"], entry["selection"]): entry for entry in self._details("models")}

    @cached_property
    def selection_details(self) -> list[dict[str, Any]]:
        """The stored record of each selection: how often it kept each feature, and its scores."""
        return self._details("selections")

    def confusion(self, row: pd.Series) -> tuple[np.ndarray, list[str]]:
        """Return a configuration's confusion matrix for one pass over the test rows, and classes.

        Where none is stored, it is the two-class matrix of the counts in ``results.csv``.
        """
        if stored := self.model_details.get((row.model, row.selection)):
            return np.array(stored["confusion"]), self.run.details["classes"]
        fits = self.cells[(self.cells.model == row.model) & (self.cells.selection == row.selection)]
        counts = fits[["tn", "fp", "fn", "tp"]].sum().to_numpy(float).reshape(2, 2)
        return counts / min(self.study.repeats or 1, row.folds_ok), ["benign", "attack"]

    @property
    def advice(self) -> Recommendation | None:
        """The recommendation for this backend, if there is one."""
        advised = self.run.facts.recommendations
        return next((item for item in advised if item.backend == self.backend), None)

    def best_subset(self, model: str) -> pd.Series | None:
        """Return the row of a model's best subset, or of the closest if none is good."""
        label = self.advice.best_subsets.get(model) if self.advice else None
        rows = self.completed[(self.completed.model == model) & (self.completed.selection == label)]
        return rows.iloc[0] if len(rows) else None

    @property
    def simulated(self) -> bool:
        """Whether any cell ran on the GPU simulator, whose times mean nothing."""
        return bool((self.cells.device == "simulator").any())

    def is_comparable_with(self, other: "BackendResults") -> bool:
        """Whether both used the same flows and splits, so that times can be compared."""

        def work(facts: Facts) -> list[Any]:
            options = [getattr(facts.study, name) for name in _OPTIONS_THAT_CHANGE_THE_WORK]
            files = [file.sha256 for file in facts.files]
            return [files, facts.features, facts.data.rows, facts.data.samples, options]

        is_same_work = work(self.facts) == work(other.facts)
        return is_same_work and have_same_fingerprint(self.facts, other.facts)

    def _of_backend(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame.backend == self.backend]

    def _details(self, kind: str) -> list[dict[str, Any]]:
        return [
            entry for entry in self.run.details.get(kind, ()) if entry["backend"] == self.backend
        ]


def split_by_backend(runs: Sequence[RunRecord]) -> list[BackendResults]:
    """Return the results of each run on each backend. Within a run, ``sklearn`` comes last."""
    return [
        BackendResults(f"{name}: {backend}" if len(runs) > 1 else backend, run, backend)
        for name, run in zip(run_names(runs), runs, strict=True)
        for backend in run.facts.study.leading_backends
    ]


def gains(all_results: Sequence[BackendResults]) -> tuple[BackendResults | None, pd.DataFrame]:
    """Return the reference, and a table of speed-ups over its time on all features.

    The reference is ``sklearn`` if it ran, and otherwise the first backend. In the table,
    ``features`` is the speed-up from the subset alone, ``backend`` that from the backend on the
    same subset, and ``both`` their product.
    """
    columns = ["source", "model", "selection", "features", "backend", "both"]
    timed = [results for results in all_results if not results.simulated]
    if not timed:
        return None, pd.DataFrame(columns=columns)
    reference = next((results for results in timed if results.backend == "sklearn"), timed[0])
    reference_times = reference.completed.set_index(["model", "selection"]).total_s
    rows = []
    for results in timed:
        if results is reference or not results.is_comparable_with(reference):
            continue
        for row in results.completed.itertuples():
            on_subset = reference_times.get((row.model, row.selection))
            on_all = reference_times.get((row.model, "all"))
            if on_subset and on_all:
                speed_ups = on_all / on_subset, on_subset / row.total_s, on_all / row.total_s
                rows.append((results.name, row.model, row.selection, *speed_ups))
    return reference, pd.DataFrame(rows, columns=columns)

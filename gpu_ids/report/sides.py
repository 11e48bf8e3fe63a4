"""One backend's part of one run: what a report compares."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from gpu_ids.harness.folder import Results

_SAME_WORK = "folds holdout has_test split multiclass scaling seed balance sample".split()


@dataclass(frozen=True, eq=False)
class Side:
    name: str
    run: Results
    backend: str

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._own(self.run.summary)

    @cached_property
    def results(self) -> pd.DataFrame:
        return self._own(self.run.results)

    @cached_property
    def per_class(self) -> pd.DataFrame:
        return self._own(self.run.per_class)

    @cached_property
    def done(self) -> pd.DataFrame:
        """The summary's rows that have a result, with ``skill``: recall less false positives."""
        rows = self.summary[self.summary.folds_ok > 0]
        return rows.assign(skill=rows.attack_recall - rows.fpr)

    @cached_property
    def models(self) -> dict[tuple[str, str], dict[str, Any]]:
        """The stored details, by model and selection."""
        return {(own["model"], own["selection"]): own for own in self._details("models")}

    @cached_property
    def selections(self) -> list[dict[str, Any]]:
        """How often each selection kept each feature. Without details, the results tell."""
        if found := self._details("selections"):
            return found
        fits = self.results.dropna(subset="features").drop_duplicates(["selection", "fold"])
        return [
            {
                "selection": name,
                "fits": len(own),
                "kept": Counter(";".join(own.features).split(";")),
            }
            for name, own in fits.groupby("selection", sort=False)
        ]

    @property
    def simulated(self) -> bool:
        return bool((self.results.device == "simulator").any())

    def did_the_work_of(self, other: "Side") -> bool:
        """Whether the flows and their splits were the same, so that times can be compared."""

        def work(info: dict[str, Any]) -> list[Any]:
            files = (
                file for part in (info["data"], info["test"]) if part for file in part["files"]
            )
            options = [info["study"].get(key) or None for key in _SAME_WORK]
            return [
                [file["sha256"] for file in files],
                info["features"],
                info["data"]["rows"],
                options,
            ]

        return work(self.run.info) == work(other.run.info)

    def _own(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame.backend == self.backend]

    def _details(self, kind: str) -> list[dict[str, Any]]:
        return [own for own in self.run.details.get(kind, ()) if own["backend"] == self.backend]


def run_names(runs: Sequence[Results]) -> list[str]:
    names = [run.folder.resolve().name if run.folder else "run" for run in runs]
    return [f"{name} ({i})" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]


def sides_of(runs: Sequence[Results]) -> list[Side]:
    """Within each run, the reference comes last."""
    return [
        Side(f"{name}: {backend}" if runs[1:] else backend, run, backend)
        for name, run in zip(run_names(runs), runs, strict=True)
        for backend in sorted(run.info["study"]["backends"], key="sklearn".__eq__)
    ]


def gains(sides: Sequence[Side]) -> tuple[Side | None, pd.DataFrame]:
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

"""Build ``details.json``: the curves, confusion matrices and feature scores for the report."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.evaluation.curves import FPR_POINTS, RECALL_POINTS
from gpu_ids.results.cells import Cell
from gpu_ids.study.keys import Key
from gpu_ids.study.plan import Plan

_CURVES = ("roc", "pr")


def gather_details(plan: Plan, keys: list[Key], cells: list[Cell]) -> dict[str, Any]:
    table, study = plan.table, plan.study
    return {
        "classes": table.target_names(study.multiclass),
        "fpr_points": FPR_POINTS.tolist(),
        "recall_points": RECALL_POINTS.tolist(),
        "models": _models(cells, study.repeats or 1),
        "selections": _selections(plan, keys),
    }


def _models(cells: list[Cell], repeats: int) -> list[dict[str, Any]]:
    """An entry for each configuration.

    Curves are means over the fits, and the confusion matrix is for one pass over the test rows.
    Anything else comes from the first fit.
    """
    grouped = defaultdict(list)
    for cell in cells:
        if cell.details:
            grouped[cell.configuration].append(cell.details)
    entries = []
    for configuration, fits in grouped.items():
        entry = configuration._asdict() | fits[0]
        for name in _CURVES:
            if curves := [fit[name] for fit in fits if name in fit]:
                entry[name] = np.mean(curves, axis=0).round(5).tolist()
        confusion = np.sum([fit["confusion"] for fit in fits], axis=0) / min(repeats, len(fits))
        entry["confusion"] = confusion.round(1).tolist()
        entries.append(entry)
    return entries


def _selections(plan: Plan, keys: list[Key]) -> list[dict[str, Any]]:
    """An entry for each backend and selection: how often it kept each feature, and the scores."""
    grouped = defaultdict(list)
    # All models share a fold's selection, which must count once.
    choices = {(plan.selection_key(key.subject, key.fold), key.size): key for key in keys}
    for (selection_key, _), key in choices.items():
        if selection_key in plan.outcomes and (subset := plan.chosen(key.subject, key.fold).value):
            grouped[key.backend, key.subject.label].append(subset)
    return [
        {
            "backend": backend,
            "selection": selection,
            "fits": len(subsets),
            "kept": dict(Counter(plan.table.names[j] for subset in subsets for j in subset.kept)),
            "scores": pd.DataFrame([subset.scores for subset in subsets]).mean().dropna().to_dict(),
        }
        | subsets[0].details
        for (backend, selection), subsets in grouped.items()
    ]

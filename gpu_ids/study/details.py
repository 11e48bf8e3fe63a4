"""``details.json``: what the report shows beyond the tables."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.evaluation.curves import FPR_POINTS, RECALL_POINTS
from gpu_ids.results.cells import Cell
from gpu_ids.study.keys import Key
from gpu_ids.study.plan import Plan

_CURVES = ("roc", "pr")


def gather(plan: Plan, keys: list[Key], cells: list[Cell]) -> dict[str, Any]:
    table, study = plan.table, plan.study
    return {
        "classes": table.target_names(study.multiclass),
        "fpr_points": FPR_POINTS.tolist(),
        "recall_points": RECALL_POINTS.tolist(),
        "models": _models(cells, study.repeats or 1),
        "selections": _selections(plan, keys),
    }


def _models(cells: list[Cell], repeats: int) -> list[dict[str, Any]]:
    """Curves are means over the fits, and counts are for one pass over the test rows. Anything
    else is the first fit's."""
    grouped = defaultdict(list)
    for cell in (cell for cell in cells if cell.details):
        grouped[cell.configuration].append(cell.details)
    found = []
    for key, fits in grouped.items():
        entry = dict(zip(("backend", "selection", "model"), key, strict=True)) | fits[0]
        for name in _CURVES:
            if found_in := [fit[name] for fit in fits if name in fit]:
                entry[name] = np.mean(found_in, axis=0).round(5).tolist()
        passes = min(repeats, len(fits))
        entry["confusion"] = (
            (np.sum([fit["confusion"] for fit in fits], 0) / passes).round(1).tolist()
        )
        found.append(entry)
    return found


def _selections(plan: Plan, keys: list[Key]) -> list[dict[str, Any]]:
    """What each selection kept in the fits of those cells."""
    grouped = defaultdict(list)
    choices = {(plan.selection_key(key.subject, key.fold), key.size): key for key in keys}
    for (choosing, _), key in choices.items():
        if choosing in plan.outcomes and (subset := plan.chosen(key.subject, key.fold).value):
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

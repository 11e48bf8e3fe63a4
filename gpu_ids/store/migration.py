"""Bring what an earlier release stored up to date, once, as it is read."""

from collections import Counter
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from gpu_ids.candidates import MODEL, SELECTOR
from gpu_ids.candidates.specs import parse_one
from gpu_ids.results import per_class, summary
from gpu_ids.results.cells import RESULT_COLUMNS
from gpu_ids.results.facts import Facts
from gpu_ids.results.files import split_list
from gpu_ids.results.recommendation import recommend, with_cautions
from gpu_ids.results.run import Run
from gpu_ids.typed import convert

_FIRST_OPTIONS = """select models backends folds holdout has_test split draws repeats multiclass
scaling margin fpr_margin seed threads""".split()
"""An option that came later has its default."""


def migrated_facts(info: dict[str, Any]) -> Facts:
    study = info["study"]
    if lacking := [name for name in _FIRST_OPTIONS if name not in study]:
        raise ValueError(f"run.json: study has no {lacking[0]}")
    if not info.keys() & {"selections", "models", "recommendations"}:
        samples = [[study["sample"], study["seed"]]] if study.get("sample") else []
        added = {
            "selections": _described(study["select"], SELECTOR),
            "models": _described(study["models"], MODEL),
            "data": info["data"] | {"fingerprint": None, "samples": samples},
            "test": info["test"] and info["test"] | {"fingerprint": None, "samples": []},
            "recommendations": [],
        }
        info = {"upload_s": 0.0, "fingerprint": None} | info | added
    if "most_rounds" not in info:  # any recommendation is made again, from the stored verdicts
        info = info | {"recommendations": []}
    if "margins_given" not in study:  # its verdicts rest on the margins alone
        info = info | {"study": study | {"margins_given": True}}
    return convert(Facts, info, "run.json")


def migrated(run: Run) -> Run:
    """Columns that came later are empty. What can be worked out from the rest is."""
    run = replace(
        run,
        results=run.results.reindex(columns=RESULT_COLUMNS),
        untimed=run.untimed.reindex(columns=RESULT_COLUMNS),
        summary=run.summary.reindex(columns=[*summary.COLUMNS, "synthetic"]),
        search=run.search.reindex(columns=[*summary.SEARCH_COLUMNS, "synthetic"]),
        per_class=run.per_class.reindex(columns=[*per_class.COLUMNS, "synthetic"]),
        details=run.details or {"models": [], "selections": _kept(run.results)},
    )
    advice = [
        with_cautions(run, each) if each.mostly_missed is None else each
        for each in run.facts.recommendations or recommend(run)
    ]
    return replace(run, facts=replace(run.facts, recommendations=advice))


def _described(specs: list[str], role: str) -> dict[str, Any]:
    return {spec: asdict(parse_one(spec, role, may_import=False).description) for spec in specs}


def _kept(results: pd.DataFrame) -> list[dict[str, Any]]:
    fits = results.dropna(subset="features").drop_duplicates(["backend", "selection", "fold"])
    return [
        {
            "backend": backend,
            "selection": selection,
            "fits": len(rows),
            "kept": dict(Counter(name for cell in rows.features for name in split_list(cell))),
            "scores": {},
        }
        for (backend, selection), rows in fits.groupby(["backend", "selection"], sort=False)
    ]

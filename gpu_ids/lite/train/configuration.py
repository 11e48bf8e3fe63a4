"""Which selection and model of a run to export, and whether they can be."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from gpu_ids.candidates import MODEL, SELECTOR, Candidate, Description, Lineup
from gpu_ids.candidates.specs import parse_one
from gpu_ids.errors import InputError, nearest_name
from gpu_ids.options import TEXT
from gpu_ids.results.advice import ALL_ROWS
from gpu_ids.results.recommendation import typical_features
from gpu_ids.results.run import Run
from gpu_ids.results.summary import SKIPPED
from gpu_ids.study_options import BASELINE


@dataclass(frozen=True, eq=False)
class ExportTarget:
    selection: Candidate
    model: Candidate
    row: pd.Series
    """Of the run's summary, or of its search."""
    features: Sequence[str] = ()
    """Where the study has settled them: for its recommendation, and for the sizes of its search."""


def find_configuration(run: Run, select: str | None, model: str | None) -> ExportTarget:
    """By label, or by spec whatever its spacing or the order of its options. With neither a
    selection nor a model, the recommended ones."""
    where, facts = str(run.folder or "the run"), run.facts
    if facts.study.as_published:
        raise InputError(f"{where}: this run leaks on purpose. Export from the folder above.")
    advice = run.recommendation
    if select is None and model is None and advice:
        if not advice.model:
            raise InputError(f"{where}: it found no detector to advise. Give --select and --model.")
        select, model = advice.selection, advice.model
    if select is None or model is None:
        raise InputError("give both --select and --model, or neither for the recommendation.")
    sizes = {s: parse_one(s, SELECTOR, may_import=False).description for s in run.search.selection}
    model_label, fitting = _find(where, TEXT.check("--model", model), facts.models, MODEL)
    label, selection = _find(
        where, TEXT.check("--select", select), facts.selections | sizes, SELECTOR
    )
    rows = run.summary if label in facts.selections else run.search.assign(folds_ok=1)
    rows = rows[(rows.model == model_label) & (rows.selection == label)]
    rows = rows.sort_values("backend", key=lambda names: names == "sklearn", kind="stable")
    if len(rows) and rows.verdict.iloc[0] == SKIPPED:  # it keeps every feature
        return find_configuration(run, BASELINE, model)
    if rows.empty or not rows.folds_ok.iloc[0]:
        cause = "it did not run" if rows.empty else rows.reason.iloc[0]
        raise InputError(f"{model} on {select} has no result ({cause}). Export another.")
    Lineup({label: selection}, {model_label: fitting}).check_libraries()
    row, features = rows.iloc[0], list[str]()
    if advice and (advice.selection, advice.model) == (label, model_label):
        features = advice.features if label in sizes or advice.features_from == ALL_ROWS else []
    elif facts.search and facts.search.features and label == facts.search.selection:
        features = facts.search.features
    elif label in sizes:
        features = typical_features(run.results if label in facts.selections else run.untimed, row)
    return ExportTarget(selection, fitting, row, features)


def _find(
    where: str, typed: str, ran: Mapping[str, Description], role: str
) -> tuple[str, Candidate]:
    label = typed
    if typed not in ran:
        with suppress(InputError, StopIteration):
            meant = parse_one(typed, role, may_import=False)
            label = next(name for name, each in ran.items() if _ours(each, role) == meant)
    if label not in ran:
        kind = "model" if role == MODEL else "selection"
        raise InputError(f"{where}: it has no {kind} '{typed}'. {nearest_name(typed, ran)}")
    if not (candidate := _ours(ran[label], role)):
        raise InputError(
            f"{label} cannot be exported: it was given as a Python object or an import path, and a "
            "model file holds no code. Export one that was given as a spec, or fit yours on the "
            "features in results.csv and save it with its own library."
        )
    return label, candidate


def _ours(described: Description, role: str) -> Candidate | None:
    return parse_one(str(described.spec), role, may_import=False) if described.is_ours else None

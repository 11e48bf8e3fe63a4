"""Find the selection and model of a run that the user wants to export, or say why that fails."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from gpu_ids.candidates import MODEL, SELECTOR, Candidate, Description, Lineup
from gpu_ids.candidates.candidate import Step
from gpu_ids.candidates.specs import parse_one
from gpu_ids.errors import InputError, nearest_name
from gpu_ids.options import TEXT
from gpu_ids.results.advice import ALL_ROWS
from gpu_ids.results.recommendation import typical_features
from gpu_ids.results.run import RunRecord
from gpu_ids.results.summary import SKIPPED
from gpu_ids.study_options import BASELINE


@dataclass(frozen=True, eq=False)
class ExportTarget:
    """The selection and model to export, with what the study found for them."""

    selection: Candidate
    model: Candidate
    row: pd.Series
    """Their row in the run's summary, or in its search."""
    features: Sequence[str] = ()
    """The features, if the study has already fixed them. If empty, they are selected again."""


def find_configuration(run: RunRecord, select: str | None, model: str | None) -> ExportTarget:
    """Look up a selection and a model in the run; with neither, take its recommendation.

    Each may be given by its label, or by a spec with any spacing and order of options.
    """
    where = str(run.folder or "the run")
    facts = run.facts
    if facts.study.as_published:
        raise InputError(f"{where}: this run leaks on purpose. Export from the folder above.")
    advice = run.recommendation
    if select is None and model is None and advice:
        if not advice.model:
            raise InputError(f"{where}: it found no detector to advise. Give --select and --model.")
        select, model = advice.selection, advice.model
    if select is None or model is None:
        raise InputError("give both --select and --model, or neither for the recommendation.")
    searched = {
        s: parse_one(s, SELECTOR, may_import=False).description for s in run.search.selection
    }
    selections = facts.selections | searched
    model_label = _find(where, TEXT.check("--model", model), facts.models, MODEL)
    label = _find(where, TEXT.check("--select", select), selections, SELECTOR)
    model_candidate = _built_in_candidate(facts.models[model_label], MODEL)
    if model_candidate is None:
        raise _holds_no_code(model_label)
    selection = _built_in_candidate(selections[label], SELECTOR)
    if selection is None and not run.is_list_of_features(label):
        raise _holds_no_code(label)
    rows = run.summary if label in facts.selections else run.search.assign(folds_ok=1)
    rows = rows[(rows.model == model_label) & (rows.selection == label)]
    # Prefer our own backends' rows, since scikit-learn's models are never the ones exported.
    rows = rows.sort_values("backend", key=lambda names: names == "sklearn", kind="stable")
    if len(rows) and rows.verdict.iloc[0] == SKIPPED:  # it keeps every feature
        return find_configuration(run, BASELINE, model)
    if rows.empty or not rows.folds_ok.iloc[0]:
        cause = "it did not run" if rows.empty else rows.reason.iloc[0]
        raise InputError(f"{model} on {select} has no result ({cause}). Export another.")
    row = rows.iloc[0]
    if selection is None:  # the user's selector is not run again, but its list needs no code
        names = tuple(typical_features(run.results, row))
        selection = Candidate(SELECTOR, (Step("list", {"names": names}),), label)
    Lineup({label: selection}, {model_label: model_candidate}).check_libraries()
    features: list[str] = []
    if advice and (advice.selection, advice.model) == (label, model_label):
        features = advice.features if label in searched or advice.features_from == ALL_ROWS else []
    elif facts.search and facts.search.features and label == facts.search.selection:
        features = facts.search.features
    elif label in searched:
        features = typical_features(run.results if label in facts.selections else run.untimed, row)
    return ExportTarget(selection, model_candidate, row, features)


def _find(where: str, typed: str, described: Mapping[str, Description], role: str) -> str:
    """Return the label that the user's text refers to, among those described."""
    label = typed
    if typed not in described:
        with suppress(InputError, StopIteration):
            parsed = parse_one(typed, role, may_import=False)
            label = next(
                name
                for name, description in described.items()
                if _built_in_candidate(description, role) == parsed
            )
    if label not in described:
        kind = "model" if role == MODEL else "selection"
        raise InputError(f"{where}: it has no {kind} '{typed}'. {nearest_name(typed, described)}")
    return label


def _holds_no_code(label: str) -> InputError:
    return InputError(
        f"{label} cannot be exported: it was given as a Python object or an import path, and a "
        "model file holds no code. Export one that was given as a spec, or fit yours on the "
        "features in results.csv and save it with its own library."
    )


def _built_in_candidate(described: Description, role: str) -> Candidate | None:
    """Rebuild a candidate from its spec; None if it contains the user's own code."""
    return parse_one(str(described.spec), role, may_import=False) if described.is_ours else None

"""Everything that is known about run folders written by earlier releases.

A folder is brought up to date as it is read, so other code sees one shape of run. Stored values and
verdicts are never changed: what is missing is left empty, or worked out from the rest.
"""

from collections import Counter
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from gpu_ids.candidates import MODEL, SELECTOR
from gpu_ids.candidates.specs import parse_one
from gpu_ids.data.cells import drop_unused_names, merge_names, merge_spellings
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.labels.values import is_undecided
from gpu_ids.inputs import DEMO_NAME
from gpu_ids.reading_options import ReadingOptions
from gpu_ids.results import per_class, summary
from gpu_ids.results.cells import RESULT_COLUMNS
from gpu_ids.results.facts import DataFacts, Facts
from gpu_ids.results.files import split_list
from gpu_ids.results.recommendation import recommend, with_cautions
from gpu_ids.results.run import RunRecord
from gpu_ids.results.verdict_basis import VerdictBasis
from gpu_ids.typed import convert

_FIRST_OPTIONS = """select models backends folds holdout has_test split draws repeats multiclass
scaling margin fpr_margin seed threads""".split()
"""The study options that every release stored. Any other takes its default if it is missing."""
_COMPARED_AT_ONE_HALF = VerdictBasis(
    held_equal="thresholds",
    change_column="delta_recall",
    change_title="Δ recall",
    tested_column="delta_recall",
    bounds="95% intervals",
    margin_test="it lost less than {margin} of recall and added less than {fpr_margin} of false "
    "positives, by 95% intervals",
)
"""The first release compared both detectors at the threshold 0.5, with two-sided intervals."""
_NO_DETAILS = (
    "This run has no details.json from its study, so its curves, latencies and model sizes were "
    "not stored. Run it again for them."
)


def migrated_facts(info: dict[str, Any]) -> Facts:
    """Convert the contents of any release's ``run.json`` to today's ``Facts``."""
    study = info["study"]
    if lacking := [name for name in _FIRST_OPTIONS if name not in study]:
        raise ValueError(f"run.json: study has no {lacking[0]}")
    if not info.keys() & {"selections", "models", "recommendations"}:
        samples = [[study["sample"], study["seed"]]] if study.get("sample") else []
        test = info["test"]
        added = {
            "selections": _descriptions(study["select"], SELECTOR),
            "models": _descriptions(study["models"], MODEL),
            "data": info["data"] | {"fingerprint": None, "samples": samples},
            "test": test | {"fingerprint": None, "samples": []} if test else None,
            "recommendations": [],
        }
        info = {"upload_s": 0.0, "fingerprint": None} | info | added
    if "most_rounds" not in info:  # any recommendation is made again, from the stored verdicts
        info = info | {"recommendations": []}
    if "margins_given" not in study:  # its verdicts rest on the margins alone
        info = info | {"study": study | {"margins_given": True}}
    return convert(Facts, info, "run.json")


def migrated(run: RunRecord) -> RunRecord:
    """Give a run that was just read all of today's columns, details and recommendations."""
    details = run.details or {"models": [], "selections": _selection_details(run.results)}
    run = replace(
        run,
        results=run.results.reindex(columns=RESULT_COLUMNS),
        untimed=run.untimed.reindex(columns=RESULT_COLUMNS),
        summary=run.summary.reindex(columns=[*summary.COLUMNS, "synthetic"]),
        search=run.search.reindex(columns=[*summary.SEARCH_COLUMNS, "synthetic"]),
        per_class=run.per_class.reindex(columns=[*per_class.COLUMNS, "synthetic"]),
        details={"classes": list(run.facts.data.classes)} | details,
        verdict_basis=_verdict_basis(run.facts),
        details_note="" if details["models"] else _NO_DETAILS,
    )
    advice = [
        with_cautions(run, stored) if stored.mostly_missed is None else stored
        for stored in run.facts.recommendations or recommend(run)
    ]
    return replace(run, facts=replace(run.facts, recommendations=advice))


def have_same_fingerprint(first: Facts, second: Facts) -> bool:
    """Whether two runs' flows have one fingerprint. A run that stored none matches any other."""
    if not (first.data.fingerprint and second.data.fingerprint):
        return True
    return first.fingerprint == second.fingerprint


def flows_as_studied(data: Dataset, facts: Facts, stored: DataFacts) -> Dataset | None:
    """Return the flows as the run saw them, or None if they are not the run's flows.

    ``data`` is what this release reads, and ``stored`` is the run's record of the same flows.
    """
    if not stored.fingerprint:  # the first release stored only the files' checksums
        checksums = [file.sha256 for file in data.origins]
        is_same = stored.name == DEMO_NAME or checksums == [file.sha256 for file in stored.files]
        return data if is_same else None
    if data.fingerprint(facts.features) == stored.fingerprint:
        return data
    for keeps_dashes in (False, True):
        earlier = _as_read_earlier(data, facts, keeps_dashes)
        if earlier.fingerprint(facts.features) == stored.fingerprint:
            return earlier
    return None


def _verdict_basis(facts: Facts) -> VerdictBasis:
    """Tell how the verdicts were reached, by the keys that came in with each change of method."""
    basis = _COMPARED_AT_ONE_HALF if facts.most_rounds is None else VerdictBasis()
    return replace(basis, tests_each_class=facts.training_benign is not None)


def _descriptions(specs: list[str], role: str) -> dict[str, Any]:
    return {spec: asdict(parse_one(spec, role, may_import=False).description) for spec in specs}


def _selection_details(results: pd.DataFrame) -> list[dict[str, Any]]:
    """Rebuild the selectors' part of ``details.json`` from the lists in ``results.csv``."""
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


def _as_read_earlier(data: Dataset, facts: Facts, keeps_dashes: bool) -> Dataset:
    """Return the flows as earlier releases read them.

    They ignored letter case in every column and read some nominal codes as numbers. Outside Zeek's
    own logs, they kept Zeek's dash for "unset" as a value (``keeps_dashes``).
    """
    X = data.X.copy(deep=False)
    for name in X.select_dtypes("category"):
        values = merge_spellings(pd.Categorical(X[name]), str.casefold)
        if name not in facts.nominal:
            cells = pd.Series(values, X.index, object).replace({"T": "1", "F": "0"})
            X[name] = pd.to_numeric(cells, errors="coerce").astype(float)
        elif keeps_dashes:
            codes = values.codes.astype(int) + 1
            X[name] = drop_unused_names(merge_names(codes, ["-", *values.categories]))
        else:
            X[name] = values
    return replace(data, X=X, folds_case=True)


def reading_choices(facts: Facts) -> ReadingOptions:
    """Return the options under which this release reads a run's files as the run did.

    They name the run's features and attack labels, since a later release might leave some out.
    """
    stored = facts.data
    options = stored.options
    attacks = pd.Categorical([name for name in stored.classes if name not in stored.benign])
    undecided = attacks[is_undecided(attacks)].tolist()
    return replace(
        options, keep=(*options.keep, *facts.features), attack=(*options.attack, *undecided)
    )

"""Sentences on what a study found for each model and each selection."""

from collections import Counter
from typing import Any

import pandas as pd

from gpu_ids.errors import join_truncated, plural
from gpu_ids.judge.verdict import CLOSE, GOOD
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.report.text.formats import false_alarms, lost_classes


def by_model(results: BackendResults) -> list[tuple[str, str]]:
    """Return each model with a sentence on its best subset."""
    models = results.summary.groupby("model", sort=False)
    return [(model, _model_finding(results, rows)) for model, rows in models]


def _model_finding(results: BackendResults, rows: pd.DataFrame) -> str:
    best = results.best_subset(rows.model.iloc[0])
    is_searched = rows.model.isin(results.search.model).any()
    full = rows[rows.verdict == "baseline"].iloc[0]
    subsets = rows[rows.verdict != "baseline"]
    if not full.folds_ok:
        return f"no result on all features: {full.reason}."
    subsets = subsets[subsets.verdict != "skipped"]
    if best is None:
        working = results.completed.loc[[full.name]].iloc[0]
        unjudged = subsets[subsets.delta_recall.isna()]
        if len(unjudged):
            row = unjudged.iloc[0]
            return f"{row.selection} could not be judged: {row.reason}."
        alarms = false_alarms(working.working_fpr, round(working.tested_benign), with_counts=False)
        rates = f"recall {working.working_recall:.2%}, with {alarms}"
        if is_searched:
            return f"{rates}; the search found no subset that is as good."
        return f"{rates}; {'only random subsets were' if len(subsets) else 'no subset was'} tried."
    everything = f"all {full.n_features:.0f} features"
    if full.n_features % 1:  # cleaning dropped more columns in some folds
        everything = f"all features (about {full.n_features:.0f})"
    if best.verdict in GOOD:
        relation = "better than" if best.verdict == "better" else "as good as"
        verdict = f"{best.selection} is {relation} {everything} ({_recall_change(best)})"
        return f"{verdict}{_drawback(best, full) or f' and {_time_saving(best)}'}."
    if best.verdict == CLOSE:
        return (
            f"no subset tried is as good as {everything}; {best.selection} {objection(best, full)}."
        )
    closest = f"the closest, {best.selection} ({_recall_change(best)}): {best.reason}."
    if best.verdict == "worse":
        return f"every chosen subset is worse than {everything}; {closest}"
    return f"no subset tried is shown to be as good as {everything}; {closest}"


def objection(subset: pd.Series, full: pd.Series) -> str:
    """Say why a subset is not recommended, as the rest of a sentence that starts with its name."""
    states = {CLOSE: "is close, but poorer", "worse": "is worse", "unclear": "is in doubt"}
    if subset.verdict in states:
        return f"{states[subset.verdict]}: {subset.reason}"
    return f"is as good overall{_drawback(subset, full)}"


def _drawback(subset: pd.Series, full: pd.Series) -> str:
    """Return a clause on what speaks against a subset with a good verdict, if anything does."""
    if pd.notna(subset.lost_attacks):
        return f", but loses {lost_classes(subset.lost_attacks, 3)}"
    if pd.notna(subset.deployed_shortfall):
        return f", but with its threshold set on training rows {subset.deployed_shortfall}"
    if subset.threshold == "none":
        return ", but its scores tie, so that no one threshold is within both margins"
    return ", but still needs every column" if subset.n_features >= full.n_features else ""


def hides_a_loss(row: Any) -> bool:
    """Whether a row of the summary loses an attack class while its F1 or its verdict looks fine."""
    looks_fine = row.verdict in (*GOOD, CLOSE) or getattr(row, "delta_f1", -1) >= -0.02
    return looks_fine and pd.notna(row.lost_attacks)


def _recall_falls(classes: pd.DataFrame, most: int) -> str:
    figures = classes[["class", "compared_recall_full", "compared_recall", "rows"]].to_numpy()
    return join_truncated(
        (f"{name} ({full:.0%} → {subset:.0%} of {rows:,})" for name, full, subset, rows in figures),
        most,
    )


def lost_attacks(results: BackendResults) -> list[tuple[str, str]]:
    """Return a line for each configuration that looks fine overall but loses an attack class."""
    lines = []
    for row in filter(hides_a_loss, results.summary.itertuples()):
        classes = results.attack_classes(row.model, row.selection)
        lines.append(
            (row.model, f"{row.selection} loses {_recall_falls(classes[classes.lost], 3)}")
        )
    return lines


def by_selection(results: BackendResults) -> list[tuple[str, str]]:
    """Return each selection with its stability, gain over chance, payback time and features."""
    lines = []
    commonly_kept = _kept_features(results)
    described = results.facts.selections
    named = [label for label, each in described.items() if label != "all" and not each.is_chance]
    chosen = results.completed[results.completed.selection.isin(named)]
    for selection, group in chosen.groupby("selection", sort=False):
        facts = []
        if selection in commonly_kept and pd.notna(stability := group.stability.mean()):
            facts.append(f"stability {stability:.2f}")
        if group.beats_random.notna().any():
            winners = group.model[group.beats_random == "yes"]
            under = "every model" if len(winners) == len(group) else join_truncated(winners)
            draws = plural(int(group.random_draws.max()), "draw")
            facts.append(
                f"beats random subsets under {under} ({draws})"
                if under
                else f"not shown to beat random subsets ({draws})"
            )
        if selection in commonly_kept and len(refits := group.payback_refits.dropna()):
            least = f"{refits.min():,.0f} to " if refits.min() < refits.max() else ""
            facts.append(f"pays for itself after {least}{plural(int(refits.max()), 'fit')}")
        if selection in commonly_kept:
            facts.append(f"mostly kept {commonly_kept[selection]}")
        if facts:
            lines.append((selection, "; ".join(facts)))
    return lines


def _kept_features(results: BackendResults) -> dict[str, str]:
    """List, for each selection, the features that it kept in more than half of the fits."""
    found = {}
    fewer = results.completed.n_features < results.completed.n_features.max()
    for entry in results.selection_details:
        label = entry["selection"]
        votes = Counter(entry["kept"]).most_common()
        commonly_kept = [name for name, folds in votes if folds > entry["fits"] / 2]
        chooses = results.facts.selections[label].steps[0] not in ("random", "list")
        if commonly_kept and chooses and (results.completed.selection[fewer] == label).any():
            found[label] = join_truncated(commonly_kept, 20)
    return found


def _recall_change(row: pd.Series) -> str:
    """Give the change in recall at equal false positives or, failing that, in both rates."""
    if pd.notna(row.delta_matched_recall):
        return f"recall {row.delta_matched_recall * 100:+z.2f} points at equal false positives"
    return f"recall {row.delta_recall * 100:+.2f}, FPR {row.delta_fpr * 100:+.2f} points"


def _time_saving(row: pd.Series) -> str:
    doubt = ", by disturbed timings" if row.disturbed > 0 else ""
    if row.time_saved_low <= 0 <= row.time_saved_high:
        return f"makes no sure difference in time{doubt}"
    if row.time_saved < 0:
        return f"takes {-row.time_saved:.0%} longer{doubt}"
    return f"saves {row.time_saved:.0%} of the time{doubt}"

"""A run in plain sentences: what was read, what was cleaned, and what was found."""

import re
from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from gpu_ids.data.dataset import Origin
from gpu_ids.errors import join_truncated, plural
from gpu_ids.judge.bounds import unseen_share
from gpu_ids.judge.rule import Rule
from gpu_ids.judge.verdict import CLOSE, GOOD
from gpu_ids.report.backend_results import BackendResults
from gpu_ids.results.facts import DataFacts, Facts
from gpu_ids.results.files import split_list
from gpu_ids.results.ranking import Ranking
from gpu_ids.results.run import Run
from gpu_ids.study_options import Study

FEWEST_FOR_A_RATE = 100
"""With fewer flows on a side, its errors are given as counts alone."""
_BALANCED_BY = {"under": "", "weights": " by weights", "smote": " by SMOTE"}


def seconds(value: float) -> str:
    if pd.isna(value):
        return "-"
    if value < 0.0009995:
        return f"{value * 1e6:.0f} µs"
    if value < 0.9995:
        return f"{value * 1000:.{0 if value >= 0.01 else 1}f} ms"
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} s"


def percent(value: float | None) -> str:
    return "-" if value is None or pd.isna(value) else f"{value:z.2%}"


def rate(value: float) -> str:
    """A false-positive rate, which may be very small."""
    return f"{value * 100:.2g}%" if value < 0.001 else f"{value:.2%}"


def per_100k(fpr: float) -> str:
    """A false-positive rate as a count in 100,000 benign flows, to three digits at most."""
    count = float(f"{fpr * 100_000:.3g}")
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"


def false_alarm_figure(fpr: float, benign: int) -> str:
    """The figure for a table's cell."""
    if pd.isna(fpr):
        return "-"
    return per_100k(fpr) if benign >= FEWEST_FOR_A_RATE else f"{fpr * benign:.0f} of {benign}"


def false_alarms(fpr: float, benign: int, with_counts: bool = True) -> str:
    """False alarms among that many tested benign flows, with no rate that they cannot show."""
    alarms = round(fpr * benign)
    counted = plural(alarms, "false alarm") if alarms else "no false alarm"
    counted += f" in {plural(benign, 'benign flow')}"
    if benign < FEWEST_FOR_A_RATE:
        return f"{counted}, which are too few to give a rate"
    if not alarms:
        return f"{counted} (so under {per_100k(unseen_share(benign))} in 100,000)"
    said = f"{per_100k(fpr)} false alarms in 100,000 benign flows"
    return f"{said} ({alarms:,} of {benign:,})" if with_counts else said


def caught(recall: float, attacks: int, with_counts: bool = True) -> str:
    misses = round((1 - recall) * attacks)
    if attacks < FEWEST_FOR_A_RATE or not misses:
        return f"{attacks - misses:,} of the {attacks:,} attacks"
    said = f"{recall:.2%} of the attacks"
    return f"{said} (it misses {misses:,} of {attacks:,})" if with_counts else said


def bounds(low: float, high: float, digits: int, sign: str = "+") -> str:
    """Two bounds, with more digits if that many would make them look the same."""
    if pd.isna(low) or pd.isna(high):
        return ""
    while round(low, digits) == round(high, digits) and digits < 6:
        digits += 1
    return f"{low:{sign}z.{digits}f} to {high:{sign}z.{digits}f}"


def amount(value: float) -> str:
    return "-" if pd.isna(value) else f"{value:,.4g}" if value < 1000 else f"{value:,.0f}"


def points(share: float) -> str:
    return f"{share * 100:.2f} points"


def change(value: float, low: float, high: float) -> str:
    moves = f"{'rises' if value > 0 else 'falls'} by {points(abs(value))}"
    return f"{moves if round(value, 4) else 'is unchanged'} ({bounds(100 * low, 100 * high, 2)})"


def recall_name(study: Study) -> str:
    """Of the share of attacks that raise an alarm, which is what verdicts judge."""
    return "Flagged as any attack" if study.multiclass else "Recall"


def judged_at(study: Study) -> str:
    if study.max_fpr:
        return f"at {rate(study.max_fpr)} false positives"
    return f"at the baseline's false-positive rate plus {study.fpr_margin * 100:g} points"


def size(value: float) -> str:
    if pd.isna(value):
        return "-"
    return f"{value / 1e3:.0f} kB" if value < 999_500 else f"{value / 1e6:,.1f} MB"


def feature_count(value: float) -> str:
    """A mean over folds, whole where the folds agree."""
    return "-" if pd.isna(value) else f"{value:.1f}".removesuffix(".0")


def short_label(label: str, among: pd.Series) -> str:
    """Without the modules of an import path, unless they are all that tells it from another."""
    shortened = {
        each: re.sub(r"(?<![^+=(])([a-z_]\w*\.)+(?=[A-Z])", "", each) for each in among.unique()
    }
    return shortened[label] if len(set(shortened.values())) == len(shortened) else label


def describe_run(facts: Facts) -> list[tuple[str, str]]:
    """Headings and lines."""
    lines = [("Data", _dataset(facts.data))]
    if facts.synthetic:
        lines.append(
            ("Note", "These flows are synthetic: the figures say nothing of a real network.")
        )
    if facts.test:
        overlap = f"{facts.test_rows_in_training:,} also occur in training"
        lines.append(("Test", f"{_dataset(facts.test)}; {overlap}"))
    lines += [
        ("Set aside", "; ".join(_set_aside(facts.files))),
        ("Left out", left_out(facts.data.excluded)),
        ("Cleaning", _cleaning(facts, facts.files)),
        ("Study", _study(facts)),
    ]
    if upload := facts.upload_s:
        lines.append(
            ("Upload", f"{seconds(upload)} to put the flows on the GPU; no cell's time includes it")
        )
    return [(heading, line) for heading, line in lines if line]


def figure(metric: str, value: float) -> str:
    """A value of the comparison with a paper."""
    if pd.isna(value):
        return "-"
    if metric in ("tp", "fp", "tn", "fn", "n_features"):
        return f"{value:,.1f}".removesuffix(".0")
    return f"{value:.4f}" if metric == "roc_auc" else f"{value:z.2%}"


def describe_recipe(run: Run) -> list[tuple[str, str]]:
    recipe, lines = run.facts.recipe, []
    assert recipe
    for heading, side in (("As published", run.as_published), ("Leak-free", run)):
        if side:
            rows = sum(part.rows for part in side.facts.parts)
            lines.append((heading, f"{plural(rows, 'row')}; {_study(side.facts)}"))
    return [
        ("Paper", recipe.paper),
        ("Data", f"{run.facts.data.name}. {recipe.data}"),
        *lines,
        ("Differences", "As published: " + " ".join(recipe.departures)),
    ]


def ranking_results(ranking: Ranking) -> str:
    said = ranking.conclusion
    if not pd.isna(ranking.friedman_p):
        said += (
            f" Friedman's test gives χ² = {ranking.friedman_chi2:.2f} on {len(ranking.table) - 1} "
            f"degrees of freedom, p = {ranking.friedman_p:.2g}."
        )
    if ranking.left_out:
        methods = join_truncated((" on ".join(method) for method in ranking.left_out), 4)
        said += f" Left out, for want of a result on every data set: {methods}."
    return said


def describe_audit(audit: dict[str, Any]) -> list[tuple[str, str]]:
    files = (f"{file['name']} ({file['dialect']})" for file in audit["files"])
    share = audit["attacks"] / audit["rows"]
    lines = [
        (
            "Files",
            join_truncated(files, 4) + ("; the flows are synthetic" if audit["synthetic"] else ""),
        ),
        ("Rows", f"{audit['rows']:,} ({audit['distinct_rows']:,} distinct), {share:.1%} attacks"),
        (
            "Classes",
            join_truncated((f"{name} ({rows:,})" for name, rows in audit["labels"].items()), 25),
        ),
        ("Features", str(len(audit["features"]))),
        ("Left out", left_out(audit["excluded"])),
    ]
    return [(heading, line) for heading, line in lines if line]


def left_out(excluded: dict[str, str]) -> str:
    by_reason = defaultdict(list)
    for column, reason in excluded.items():
        by_reason[reason].append(column)
    return "; ".join(f"{join_truncated(names, 40)} ({why})" for why, names in by_reason.items())


def findings(side: BackendResults) -> list[tuple[str, str]]:
    """A sentence for each model."""
    models = side.summary.groupby("model", sort=False)
    return [(model, _finding(side, rows)) for model, rows in models]


def lost_classes(cell: str, most: int) -> str:
    return join_truncated(split_list(cell), most)


def _finding(side: BackendResults, rows: pd.DataFrame) -> str:
    best, is_searched = (
        side.best_subset(rows.model.iloc[0]),
        rows.model.isin(side.search.model).any(),
    )
    full, subsets = rows[rows.verdict == "baseline"].iloc[0], rows[rows.verdict != "baseline"]
    if not full.folds_ok:
        return f"no result on all features: {full.reason}."
    subsets = subsets[subsets.verdict != "skipped"]
    if best is None:
        working = side.done.loc[[full.name]].iloc[0]
        for row in subsets[subsets.delta_recall.isna()][:1].itertuples():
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
        verdict = f"{best.selection} is {relation} {everything} ({_change(best)})"
        return f"{verdict}{_drawback(best, full) or f' and {saving(best)}'}."
    if best.verdict == CLOSE:
        return (
            f"no subset tried is as good as {everything}; {best.selection} {objection(best, full)}."
        )
    closest = f"the closest, {best.selection} ({_change(best)}): {best.reason}."
    if best.verdict == "worse":
        return f"every chosen subset is worse than {everything}; {closest}"
    return f"no subset tried is shown to be as good as {everything}; {closest}"


def objection(subset: pd.Series, full: pd.Series) -> str:
    """Why a subset is not recommended, as the rest of a sentence that begins with its name."""
    states = {CLOSE: "is close, but poorer", "worse": "is worse", "unclear": "is in doubt"}
    if subset.verdict in states:
        return f"{states[subset.verdict]}: {subset.reason}"
    return f"is as good overall{_drawback(subset, full)}"


def _drawback(subset: pd.Series, full: pd.Series) -> str:
    """What speaks against a subset whose verdict is good, if anything."""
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


def falls(classes: pd.DataFrame, most: int) -> str:
    figures = classes[["class", "shown_full", "shown", "rows"]].to_numpy()
    return join_truncated(
        (f"{name} ({a:.0%} → {b:.0%} of {n:,})" for name, a, b, n in figures), most
    )


def lost_attacks(side: BackendResults) -> list[tuple[str, str]]:
    lines = []
    for row in filter(hides_a_loss, side.summary.itertuples()):
        classes = side.classes(row.model, row.selection)
        lines.append((row.model, f"{row.selection} loses {falls(classes[classes.lost], 3)}"))
    return lines


def selections(side: BackendResults) -> list[tuple[str, str]]:
    """For each selector: how steady it is, whether it beats chance, when it pays, what it kept."""
    lines, usual, described = [], _kept_features(side), side.run.facts.selections
    named = [label for label, each in described.items() if label != "all" and not each.is_chance]
    chosen = side.done[side.done.selection.isin(named)]
    for selection, group in chosen.groupby("selection", sort=False):
        facts = []
        if selection in usual and pd.notna(steady := group.stability.mean()):
            facts.append(f"stability {steady:.2f}")
        if group.beats_random.notna().any():
            winners = group.model[group.beats_random == "yes"]
            under = "every model" if len(winners) == len(group) else join_truncated(winners)
            draws = plural(int(group.random_draws.max()), "draw")
            facts.append(
                f"beats random subsets under {under} ({draws})"
                if under
                else f"not shown to beat random subsets ({draws})"
            )
        if selection in usual and len(refits := group.payback_refits.dropna()):
            least = f"{refits.min():,.0f} to " if refits.min() < refits.max() else ""
            facts.append(f"pays for itself after {least}{plural(int(refits.max()), 'fit')}")
        facts += [f"mostly kept {usual[selection]}"] if selection in usual else []
        lines += [(selection, "; ".join(facts))] if facts else []
    return lines


def _kept_features(side: BackendResults) -> dict[str, str]:
    """For each selection whose folds agree on something, the features that most of them kept."""
    found, fewer = {}, side.done.n_features < side.done.n_features.max()
    for entry in side.selections:
        label, votes = entry["selection"], Counter(entry["kept"]).most_common()
        usual = [name for name, folds in votes if folds > entry["fits"] / 2]
        chooses = side.run.facts.selections[label].steps[0] not in ("random", "list")
        if usual and chooses and (side.done.selection[fewer] == label).any():
            found[label] = join_truncated(usual, 20)
    return found


def _change(row: pd.Series) -> str:
    if pd.notna(row.delta_matched_recall):
        return f"recall {row.delta_matched_recall * 100:+z.2f} points at equal false positives"
    return f"recall {row.delta_recall * 100:+.2f}, FPR {row.delta_fpr * 100:+.2f} points"


def disturbed(fits: float) -> str:
    return f"The machine was busy in {plural(int(fits), 'fit')}, so these times are disturbed."


def saving(row: pd.Series) -> str:
    doubt = ", by disturbed timings" if row.disturbed > 0 else ""
    if row.time_saved_low <= 0 <= row.time_saved_high:
        return f"makes no sure difference in time{doubt}"
    if row.time_saved < 0:
        return f"takes {-row.time_saved:.0%} longer{doubt}"
    return f"saves {row.time_saved:.0%} of the time{doubt}"


def _dataset(data: DataFacts) -> str:
    whole = sum(file.sampled_from or 0 for file in data.files)
    sampled = f" sampled from {whole:,}" if whole else ""
    return (
        f"{data.name}: {plural(data.rows, 'row')}{sampled} "
        f"({data.distinct_rows:,} distinct), "
        f"{data.attacks / data.rows:.1%} attacks, benign = {join_truncated(data.benign)}"
    )


def _set_aside(files: list[Origin]) -> list[str]:
    return [
        f"{plural(rows.rows, 'row')} ({rows.reason}; first at line {rows.first_line}"
        + (f" of {file.name})" if files[1:] else ")")
        for file in files
        for rows in file.set_aside
    ]


def _cleaning(facts: Facts, files: list[Origin]) -> str:
    def span(key: str, noun: str) -> str:
        found = (getattr(fold, key) for fold in facts.cleaning)
        sizes = [sum(f.values()) if key in ("filled", "unseen") else len(f) for f in found] or [0]
        least = f"{min(sizes):,} to " if min(sizes) < max(sizes) else ""
        return least + plural(max(sizes), noun) if max(sizes) else ""

    infinite = sum(count for file in files for count in file.infinite.values())
    corrupt = sum(count for file in files for count in file.corrupt.values())
    stray = sum((Counter(file.stray) for file in files), Counter[str]())
    done = {
        "dropped {}": span("constant", "constant column"),
        "dropped {} ": span("duplicated", "duplicated column"),
        "read {} as missing": infinite and plural(infinite, "infinite value"),
        "read {} as missing ": stray
        and f"{plural(stray.total(), 'stray word')} ({join_truncated(stray, 3)})",
        "read {} of flows dated 1970 as missing": corrupt and plural(corrupt, "time value"),
        "filled {}": span("filled", "missing value"),
        "encoded {}": facts.nominal and plural(len(facts.nominal), "nominal column"),
        "met {} unseen in training": span("unseen", "nominal value"),
    }
    steps = [step.strip().format(what) for step, what in done.items() if what]
    return "; ".join([plural(len(facts.features), "column"), *steps])


def _study(facts: Facts) -> str:
    study = facts.study
    repeats = study.repeats or 1
    if study.split:
        folds = facts.folds[: len(facts.folds) // repeats]
        seen = sum(fold.test_rows_in_training for fold in folds)
        names = join_truncated(fold.name for fold in folds)
        split = {
            "time": f"the last {folds[0].test_rows:,} flows by time, {plural(repeats, 'repeat')}",
            "file": f"each of {len(folds)} files left out",
            "attack": f"each attack family left out ({names})",
        }[study.split] + (f"; {plural(seen, 'test row')} also in training" if seen else "")
    elif study.folds:
        split = f"{study.folds} folds" + (f" × {repeats}" if repeats > 1 else "")
    else:
        split = f"{study.holdout:.0%} held out" if study.holdout else "the test file"
        split += f", {plural(repeats, 'repeat')}"
    split += f"; training rows balanced{_BALANCED_BY[study.balancing]}" if study.balancing else ""
    if (facts.most_rounds or 1) > 1:
        split += f", up to {facts.most_rounds} rounds"
    margins = (
        f"margin {study.margin * 100:g}% recall {judged_at(study)}"
        if study.max_fpr
        else f"margins {study.margin * 100:g}% recall and {study.fpr_margin * 100:g}% FPR"
    )
    if Rule.of(study).compares_counts:
        margins = "errors must be level"
    task = "multi-class" if study.multiclass else "two-class"
    if study.classes:
        task = f"classes by {study.classes}"
    elif study.benign_only:
        task = "fitted on benign rows alone"
    return f"{split}; {task}; scaling {study.scaling}; {margins}; {plural(facts.threads, 'thread')}"

"""A run in plain sentences: what was read, what was cleaned, and what was found."""

from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from gpu_ids.errors import counted, some


def seconds(value: float) -> str:
    if pd.isna(value):
        return "-"
    if value < 0.9995:
        return f"{value * 1000:.{0 if value >= 0.01 else 1}f} ms"
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} s"


def feature_count(value: float) -> str:
    """A mean over folds, whole where the folds agree."""
    return "-" if pd.isna(value) else f"{value:.1f}".removesuffix(".0")


def describe_run(info: dict[str, Any]) -> list[tuple[str, str]]:
    """Headings and lines."""
    lines = [("Data", _dataset(info["data"]))]
    if info["synthetic"]:
        lines.append(
            ("Note", "These flows are synthetic: the figures say nothing of a real network.")
        )
    if info["test"]:
        overlap = f"{info['test_rows_in_training']:,} also occur in training"
        lines.append(("Test", f"{_dataset(info['test'])}; {overlap}"))
    files = [file for part in (info["data"], info["test"]) if part for file in part["files"]]
    by_reason = defaultdict(list)
    for column, reason in info["data"]["excluded"].items():
        by_reason[reason].append(column)
    lines += [
        ("Set aside", "; ".join(_set_aside(files))),
        ("Left out", "; ".join(f"{some(names)} ({why})" for why, names in by_reason.items())),
        ("Cleaning", _cleaning(info, files)),
        ("Study", _study(info)),
    ]
    return [(heading, line) for heading, line in lines if line]


def finding(rows: pd.DataFrame) -> str:
    """One sentence on one model's rows of the summary."""
    full, subsets = rows[rows.verdict == "baseline"].iloc[0], rows[rows.verdict != "baseline"]
    if not full.folds_ok:
        return f"no result on all features: {full.reason}."
    if subsets.empty:
        rates = f"recall {full.attack_recall:.2%} at {full.fpr:.2%} false positives"
        return f"{rates}; no subset was tried."
    everything = f"all {feature_count(full.n_features)} features"
    good = subsets[subsets.verdict.isin(["as-good", "better"])]
    if len(good):
        best = good.sort_values(["n_features", "time_saved"], ascending=[True, False]).iloc[0]
        relation = "better than" if best.verdict == "better" else "as good as"
        return f"{best.selection} is {relation} {everything} ({_change(best)}) and {_saving(best)}."
    unclear = subsets[subsets.verdict == "unclear"]
    pool = unclear if len(unclear) else subsets
    best = pool.loc[(pool.delta_recall - pool.delta_fpr).fillna(-3).idxmax()]
    if pd.isna(best.time_saved):
        return f"{best.selection} could not be judged: {best.reason}."
    if best.verdict == "worse":
        return (
            f"every subset is worse than {everything}; the closest, {best.selection} "
            f"({_change(best)}), {_saving(best)}."
        )
    return (
        f"no subset is shown to be as good as {everything}; {best.selection} ({_change(best)}) "
        f"{_saving(best)}, but {best.reason}."
    )


def kept_features(results: pd.DataFrame) -> list[tuple[str, str]]:
    """For each selection whose folds agree on something, the features that most of them kept."""
    lines = []
    chosen = results[results.selection != "all"].dropna(subset="features")
    for selection, rows in chosen.drop_duplicates(["selection", "fold"]).groupby(
        "selection", sort=False
    ):
        votes = Counter(name for names in rows.features for name in names.split(";"))
        usual = [name for name, folds in votes.most_common() if folds > len(rows) / 2]
        if usual and not selection.startswith(("random", "list")):
            lines.append((selection, some(usual, 20)))
    return lines


def _change(row: pd.Series) -> str:
    return f"recall {row.delta_recall * 100:+.2f}, FPR {row.delta_fpr * 100:+.2f} points"


def _saving(row: pd.Series) -> str:
    if row.time_saved_low <= 0 <= row.time_saved_high:
        return "makes no sure difference in time"
    if row.time_saved < 0:
        return f"takes {-row.time_saved:.0%} longer"
    return f"saves {row.time_saved:.0%} of the time"


def _dataset(data: dict[str, Any]) -> str:
    return (
        f"{data['name']}: {counted(data['rows'], 'row')} ({data['distinct_rows']:,} distinct), "
        f"{data['attacks'] / data['rows']:.1%} attacks, benign = {some(data['benign'])}"
    )


def _set_aside(files: list[dict[str, Any]]) -> list[str]:
    return [
        f"{counted(rows['rows'], 'row')} ({rows['reason']}; first at line {rows['first_line']}"
        + (f" of {file['name']})" if files[1:] else ")")
        for file in files
        for rows in file["set_aside"]
    ]


def _cleaning(info: dict[str, Any], files: list[dict[str, Any]]) -> str:
    def span(key: str, noun: str) -> str:
        found = (fold[key] for fold in info["cleaning"])
        sizes = [sum(f.values()) if key in ("filled", "unseen") else len(f) for f in found] or [0]
        least = f"{min(sizes):,} to " if min(sizes) < max(sizes) else ""
        return least + counted(max(sizes), noun) if max(sizes) else ""

    infinite = sum(count for file in files for count in file["infinite"].values())
    stray = sum((Counter(file["stray"]) for file in files), Counter[str]())
    done = {
        "dropped {}": span("constant", "constant column"),
        "dropped {} ": span("duplicated", "duplicated column"),
        "read {} as missing": infinite and counted(infinite, "infinite value"),
        "read {} as missing ": stray
        and f"{counted(stray.total(), 'stray word')} ({some(stray, 3)})",
        "filled {} with training medians": span("filled", "missing value"),
        "encoded {}": info["nominal"] and counted(len(info["nominal"]), "nominal column"),
        "met {} unseen in training": span("unseen", "nominal value"),
    }
    steps = [step.strip().format(what) for step, what in done.items() if what]
    return "; ".join([counted(len(info["features"]), "column"), *steps])


def _study(info: dict[str, Any]) -> str:
    study = info["study"]
    if study["folds"]:
        split = f"{study['folds']} folds" + (
            f" × {study['repeats']}" if study["repeats"] > 1 else ""
        )
    else:
        split = f"{study['holdout']:.0%} held out" if study["holdout"] else "the test file"
        split += f", {counted(study['repeats'], 'repeat')}"
    task = (
        "multi-class (the table has macro recall and F1; verdicts, attack recall)"
        if study["multiclass"]
        else "two-class"
    )
    return (
        f"{split}; {task}; scaling {study['scaling']}; margins {study['margin'] * 100:g}% recall "
        f"and {study['fpr_margin'] * 100:g}% FPR; {counted(info['threads'], 'thread')}"
    )

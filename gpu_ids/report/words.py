"""A run in plain sentences: what was read, what was cleaned, and what was found."""

from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from gpu_ids.errors import counted, some
from gpu_ids.harness.folder import Results


def seconds(value: float) -> str:
    if pd.isna(value):
        return "-"
    if value < 0.9995:
        return f"{value * 1000:.{0 if value >= 0.01 else 1}f} ms"
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} s"


def percent(value: float | None) -> str:
    return "-" if value is None or pd.isna(value) else f"{value:z.2%}"


def size(value: float) -> str:
    if pd.isna(value):
        return "-"
    return f"{value / 1e3:.0f} kB" if value < 999_500 else f"{value / 1e6:,.1f} MB"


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
    lines += [
        ("Set aside", "; ".join(_set_aside(files))),
        ("Left out", _left_out(info["data"]["excluded"])),
        ("Cleaning", _cleaning(info, files)),
        ("Study", _study(info)),
    ]
    if upload := info.get("upload_s"):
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


def describe_recipe(run: Results) -> list[tuple[str, str]]:
    recipe, lines = run.info["recipe"], []
    for heading, own in (("As published", run.as_published), ("Leak-free", run)):
        if own:
            rows = sum(part["rows"] for part in (own.info["data"], own.info["test"]) if part)
            lines.append((heading, f"{counted(rows, 'row')}; {_study(own.info)}"))
    return [
        ("Paper", recipe["paper"]),
        ("Data", f"{run.info['data']['name']}. {recipe['data']}"),
        *lines,
        ("Differences", "As published: " + " ".join(recipe["departures"])),
    ]


def describe_audit(audit: dict[str, Any]) -> list[tuple[str, str]]:
    files = (f"{file['name']} ({file['dialect']})" for file in audit["files"])
    share = audit["attacks"] / audit["rows"]
    lines = [
        ("Files", some(files, 4) + "; the flows are synthetic" * audit["synthetic"]),
        ("Rows", f"{audit['rows']:,} ({audit['distinct_rows']:,} distinct), {share:.1%} attacks"),
        ("Classes", some((f"{name} ({rows:,})" for name, rows in audit["labels"].items()), 25)),
        ("Features", str(len(audit["features"]))),
        ("Left out", _left_out(audit["excluded"])),
    ]
    return [(heading, line) for heading, line in lines if line]


def _left_out(excluded: dict[str, str]) -> str:
    by_reason = defaultdict(list)
    for column, reason in excluded.items():
        by_reason[reason].append(column)
    return "; ".join(f"{some(names, 40)} ({why})" for why, names in by_reason.items())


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
        order = good.assign(loses=good.lost_attacks.notna(), slower=-good.time_saved)
        best = order.sort_values(["loses", "n_features", "slower"]).iloc[0]
        but = f", but loses {some(best.lost_attacks.split(';'), 3)}" if best.loses else ""
        relation = "better than" if best.verdict == "better" else "as good as"
        verdict = f"{best.selection} is {relation} {everything} ({_change(best)})"
        return f"{verdict} and {saving(best)}{but}."
    unclear = subsets[subsets.verdict == "unclear"]
    pool = unclear if len(unclear) else subsets
    best = pool.loc[(pool.delta_recall - pool.delta_fpr).fillna(-3).idxmax()]
    if pd.isna(best.time_saved):
        return f"{best.selection} could not be judged: {best.reason}."
    if best.verdict == "worse":
        return (
            f"every subset is worse than {everything}; the closest, {best.selection} "
            f"({_change(best)}), {saving(best)}."
        )
    return (
        f"no subset is shown to be as good as {everything}; {best.selection} ({_change(best)}) "
        f"{saving(best)}, but {best.reason}."
    )


def hides_a_loss(row: Any) -> bool:
    """Whether a row of the summary loses an attack class while its F1 or its verdict looks fine."""
    looks_fine = row.verdict in ("as-good", "better") or row.delta_f1 >= -0.02
    return looks_fine and pd.notna(row.lost_attacks)


def lost_attacks(rows: pd.DataFrame, per_class: pd.DataFrame) -> list[tuple[str, str]]:
    lines = []
    lost = per_class[per_class.lost & (per_class.level == "class")].sort_values("delta_recall")
    for row in filter(hides_a_loss, rows.itertuples()):
        own = lost[(lost.model == row.model) & (lost.selection == row.selection)]
        falls = (
            f"{name} ({before:.0%} → {after:.0%} of {n:,})"
            for name, before, after, n in own[["class", "recall_full", "recall", "rows"]].to_numpy()
        )
        lines.append((row.model, f"{row.selection} loses {some(falls, 3)}"))
    return lines


def selections(rows: pd.DataFrame, results: pd.DataFrame) -> list[tuple[str, str]]:
    """For each selector: how steady it is, whether it beats chance, when it pays, what it kept."""
    lines, usual = [], dict(_kept_features(results))
    chosen = rows[~rows.selection.str.fullmatch(r"all|random(:[^+]*)?") & (rows.folds_ok > 0)]
    for selection, own in chosen.groupby("selection", sort=False):
        facts = []
        if selection in usual and pd.notna(steady := own.stability.mean()):
            facts.append(f"stability {steady:.2f}")
        if own.beats_random.notna().any():
            winners = own.model[own.beats_random == "yes"]
            under = "every model" if len(winners) == len(own) else some(winners)
            draws = counted(int(own.random_draws.max()), "draw")
            facts.append(
                f"beats random subsets under {under} ({draws})"
                if under
                else f"not shown to beat random subsets ({draws})"
            )
        if selection in usual and len(refits := own.payback_refits.dropna()):
            least = f"{refits.min():,.0f} to " if refits.min() < refits.max() else ""
            facts.append(f"pays for itself after {least}{counted(int(refits.max()), 'fit')}")
        facts += [f"mostly kept {usual[selection]}"] if selection in usual else []
        lines += [(selection, "; ".join(facts))] if facts else []
    return lines


def _kept_features(results: pd.DataFrame) -> list[tuple[str, str]]:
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


def saving(row: pd.Series) -> str:
    if row.time_saved_low <= 0 <= row.time_saved_high:
        return "makes no sure difference in time"
    if row.time_saved < 0:
        return f"takes {-row.time_saved:.0%} longer"
    return f"saves {row.time_saved:.0%} of the time"


def _dataset(data: dict[str, Any]) -> str:
    whole = sum(file.get("sampled_from") or 0 for file in data["files"])
    sampled = f" sampled from {whole:,}" * bool(whole)
    return (
        f"{data['name']}: {counted(data['rows'], 'row')}{sampled} "
        f"({data['distinct_rows']:,} distinct), "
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
    corrupt = sum(count for file in files for count in file["corrupt"].values())
    stray = sum((Counter(file["stray"]) for file in files), Counter[str]())
    done = {
        "dropped {}": span("constant", "constant column"),
        "dropped {} ": span("duplicated", "duplicated column"),
        "read {} as missing": infinite and counted(infinite, "infinite value"),
        "read {} as missing ": stray
        and f"{counted(stray.total(), 'stray word')} ({some(stray, 3)})",
        "read {} of flows dated 1970 as missing": corrupt and counted(corrupt, "time value"),
        "filled {} with training medians": span("filled", "missing value"),
        "encoded {}": info["nominal"] and counted(len(info["nominal"]), "nominal column"),
        "met {} unseen in training": span("unseen", "nominal value"),
    }
    steps = [step.strip().format(what) for step, what in done.items() if what]
    return "; ".join([counted(len(info["features"]), "column"), *steps])


def _study(info: dict[str, Any]) -> str:
    study = info["study"]
    if study["split"]:
        folds = info["folds"][: len(info["folds"]) // study["repeats"]]
        seen = sum(fold["test_rows_in_training"] for fold in folds)
        split = {
            "time": f"the last {folds[0]['test_rows']:,} flows by time, "
            f"{counted(study['repeats'], 'repeat')}",
            "file": f"each of {len(folds)} files left out",
            "attack": f"each attack family left out ({some(fold['name'] for fold in folds)})",
        }[study["split"]] + f"; {counted(seen, 'test row')} also in training" * bool(seen)
    elif study["folds"]:
        split = f"{study['folds']} folds" + (
            f" × {study['repeats']}" if study["repeats"] > 1 else ""
        )
    else:
        split = f"{study['holdout']:.0%} held out" if study["holdout"] else "the test file"
        split += f", {counted(study['repeats'], 'repeat')}"
    split += "; training rows balanced" * study.get("balance", False)
    task = (
        "multi-class (the table has macro recall and F1; verdicts, attack recall)"
        if study["multiclass"]
        else "two-class"
    )
    return (
        f"{split}; {task}; scaling {study['scaling']}; margins {study['margin'] * 100:g}% recall "
        f"and {study['fpr_margin'] * 100:g}% FPR; {counted(info['threads'], 'thread')}"
    )

"""The overview that opens the output of a study, a recipe, an audit or a ranking."""

from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from gpu_ids.data.dataset import Origin
from gpu_ids.errors import join_truncated, plural
from gpu_ids.evaluation.splits import RARE_CLASS
from gpu_ids.judge.rule import Rule
from gpu_ids.packets.formats import PacketCounts
from gpu_ids.report.text.formats import judged_at, seconds
from gpu_ids.results.facts import DataFacts, Facts
from gpu_ids.results.ranking import Ranking
from gpu_ids.results.run import RunRecord
from gpu_ids.study_options import DEFAULT_FOLDS

_BALANCED_BY = {"under": "", "weights": " by weights", "smote": " by SMOTE"}


def describe_run(facts: Facts) -> list[tuple[str, str]]:
    """Return headings with their text: a study's data, its cleaning and its design."""
    lines = [("Data", _dataset(facts.data))]
    if facts.synthetic:
        lines.append(
            ("Note", "These flows are synthetic: the figures say nothing of a real network.")
        )
    if facts.test:
        overlap = f"{facts.test_rows_in_training:,} also occur in training"
        lines.append(("Test", f"{_dataset(facts.test)}; {overlap}"))
    lines += [
        ("Packets", _packets(facts.files)),
        ("Set aside", "; ".join(_set_aside(facts.files))),
        ("Left out", left_out(facts.data.excluded)),
        ("Cleaning", _cleaning(facts, facts.files)),
        ("Study", _study(facts)),
        ("Large data", design_for_size(facts)),
    ]
    if upload := facts.upload_s:
        lines.append(
            ("Upload", f"{seconds(upload)} to put the flows on the GPU; no cell's time includes it")
        )
    return [(heading, line) for heading, line in lines if line]


def design_for_size(facts: Facts) -> str:
    """Say how the default design was scaled down for many flows, if it was."""
    study = facts.study
    if not study.follows_size or study.folds == DEFAULT_FOLDS:
        return ""
    text = (
        f"{study.folds} folds test every flow once; --folds {DEFAULT_FOLDS} gives the full design."
    )
    return " ".join([text, *samples_taken(facts)])


def samples_taken(facts: Facts) -> list[str]:
    """Return a sentence for each kind of sample that the design took."""
    study = facts.study
    sentences = []
    if study.selection_rows:
        sentences.append(f"Selectors saw about {study.selection_rows:,} training rows.")
    if study.quadratic_test_rows and any("knn" in each.steps for each in facts.models.values()):
        sentences.append(
            f"KNN was tested on about {study.quadratic_test_rows:,} flows; its counts and "
            "scoring times are scaled up from those, and its bounds are wider."
        )
    if sentences:
        sentences.append(f"A sample keeps every flow of a class that has up to {RARE_CLASS:,}.")
    return sentences


def describe_recipe(run: RunRecord) -> list[tuple[str, str]]:
    """Return headings with their text: a recipe's paper, its data and its two runs."""
    recipe = run.facts.recipe
    assert recipe
    lines = []
    for heading, variant in (("As published", run.as_published), ("Leak-free", run)):
        if variant:
            rows = sum(part.rows for part in variant.facts.parts)
            lines.append((heading, f"{plural(rows, 'row')}; {_study(variant.facts)}"))
    return [
        ("Paper", recipe.paper),
        ("Data", f"{run.facts.data.name}. {recipe.data}"),
        *lines,
        ("Differences", "As published: " + " ".join(recipe.departures)),
    ]


def ranking_results(ranking: Ranking) -> str:
    """State a ranking's conclusion, Friedman's test, and the methods that were left out."""
    text = f"{ranking.conclusion} {ranking.blocks}"
    if not pd.isna(ranking.friedman_p):
        text += (
            f" Friedman's test gives χ² = {ranking.friedman_chi2:.2f} on {len(ranking.table) - 1} "
            f"degrees of freedom, p = {ranking.friedman_p:.2g}."
        )
    if ranking.left_out:
        methods = join_truncated((" on ".join(method) for method in ranking.left_out), 12)
        lacking = "a result at the others' sizes" if ranking.by == "selector" else "a result"
        text += f" Left out, since they lack {lacking} on some data set: {methods}."
    return text


def describe_audit(audit: dict[str, Any]) -> list[tuple[str, str]]:
    """Return headings with their text: the files, rows, classes and features of an audit."""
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
    """List the columns that are not features, grouped by the reason."""
    by_reason = defaultdict(list)
    for column, reason in excluded.items():
        by_reason[reason].append(column)
    return "; ".join(f"{join_truncated(names, 40)} ({why})" for why, names in by_reason.items())


def _dataset(data: DataFacts) -> str:
    whole = sum(file.sampled_from or 0 for file in data.files)
    sampled = f" sampled from {whole:,}" if whole else ""
    return (
        f"{data.name}: {plural(data.rows, 'row')}{sampled} "
        f"({data.distinct_rows:,} distinct), "
        f"{data.attacks / data.rows:.1%} attacks, benign = {join_truncated(data.benign)}"
    )


def _packets(files: list[Origin]) -> str:
    """Say what became of the packets of all the captures together."""
    counts = [file.packets for file in files if file.packets]
    if not counts:
        return ""
    together = PacketCounts(
        packets=sum(each.packets for each in counts),
        flows=sum(each.flows for each in counts),
        set_aside=sum((Counter(each.set_aside) for each in counts), Counter[str]()),
        closed_early=sum(each.closed_early for each in counts),
    )
    flaws = [
        f"{file.name} {file.packets.flaw}" for file in files if file.packets and file.packets.flaw
    ]
    return "; ".join([str(together), *flaws])


def _set_aside(files: list[Origin]) -> list[str]:
    return [
        f"{plural(rows.rows, 'row')} ({rows.reason}; first at line {rows.first_line}"
        + (f" of {file.name})" if len(files) > 1 else ")")
        for file in files
        for rows in file.set_aside
    ]


def _cleaning(facts: Facts, files: list[Origin]) -> str:
    """Describe what reading and cleaning did to the columns and their values."""
    folds = facts.cleaning
    steps = [plural(len(facts.features), "column")]
    if constant := _count_range([len(fold.constant) for fold in folds], "constant column"):
        steps.append(f"dropped {constant}")
    if copies := _count_range([len(fold.duplicated) for fold in folds], "duplicated column"):
        steps.append(f"dropped {copies}")
    if infinite := sum(count for file in files for count in file.infinite.values()):
        steps.append(f"read {plural(infinite, 'infinite value')} as missing")
    if stray := sum((Counter(file.stray) for file in files), Counter[str]()):
        words = plural(stray.total(), "stray word")
        steps.append(f"read {words} ({join_truncated(stray, 3)}) as missing")
    if corrupt := sum(count for file in files for count in file.corrupt.values()):
        steps.append(f"read {plural(corrupt, 'time value')} of flows dated 1970 as missing")
    if filled := _count_range([sum(fold.filled.values()) for fold in folds], "missing value"):
        steps.append(f"filled {filled}")
    if facts.nominal:
        steps.append(f"encoded {plural(len(facts.nominal), 'nominal column')}")
    if unseen := _count_range([sum(fold.unseen.values()) for fold in folds], "nominal value"):
        steps.append(f"met {unseen} unseen in training")
    return "; ".join(steps)


def _count_range(counts: list[int], noun: str) -> str:
    """Format the folds' counts as "3 nouns" or "2 to 3 nouns"; as nothing, if all are zero."""
    if not any(counts):
        return ""
    least = f"{min(counts):,} to " if min(counts) < max(counts) else ""
    return least + plural(max(counts), noun)


def _study(facts: Facts) -> str:
    """Describe the splits, the task, the scaling and the rule for verdicts in one line."""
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
    if study.balancing:
        split += f"; training rows balanced{_BALANCED_BY[study.balancing]}"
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

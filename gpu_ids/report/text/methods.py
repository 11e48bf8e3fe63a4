"""Write ``methods.md``: a paragraph for a paper's methods section that says what a run did."""

import inspect
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpu_ids.candidates import MODEL, SELECTOR, Candidate, Description
from gpu_ids.candidates.candidate import KNOWN
from gpu_ids.candidates.specs import parse_one
from gpu_ids.errors import join_truncated, plural
from gpu_ids.evaluation.splits import TINY_CLASS
from gpu_ids.judge.rule import COUNT_RATIO, COUNT_SLACK, TOTAL_RATIO, TOTAL_SLACK, Rule
from gpu_ids.pipeline.balancing import NEIGHBOURS
from gpu_ids.report.text import formats, names
from gpu_ids.report.text.overview import left_out, samples_taken
from gpu_ids.results.facts import DataFacts, Facts
from gpu_ids.results.files import split_list
from gpu_ids.results.ranking import Ranking
from gpu_ids.results.run import RunRecord
from gpu_ids.study_options import BASELINE, BENIGN_FPR

_SCALED = {
    "log": "took a signed logarithm and were scaled to the training range",
    "minmax": "were scaled to the training range",
    "none": "were not scaled",
}
_BALANCED = {
    "under": "The training rows were undersampled at random to even out the classes",
    "weights": "Each class was weighted inversely to its training rows, after selection; a model "
    "that takes no weights was given each row that many times",
    "smote": f"After selection, SMOTE ({NEIGHBOURS} neighbours, imbalanced-learn) raised each "
    "class of the training rows to the size of the largest",
}


def paragraph(run: RunRecord) -> str:
    """Describe a run's data, splits, preprocessing, methods, comparisons and machine."""
    facts = run.facts
    sentences = [
        *_data(run),
        _task(run),
        _split(facts),
        *samples_taken(facts),
        *_training(facts),
        f"The selections were {_methods(run, SELECTOR)}." if len(facts.study.select) > 1 else "",
        f"The models were {_methods(run, MODEL)}.",
        *_tuning(run),
        *_judging(run),
        _machine(facts),
    ]
    return " ".join(filter(None, sentences))


def ranking_paragraph(ranking: Ranking) -> str:
    """Describe how the methods were ranked across data sets, and what the tests found."""
    tests = "Friedman's test and then, for each pair," if len(ranking.table) > 2 else "the"
    return (
        f"The {len(ranking.table)} {ranking.by}s were ranked on each of {len(ranking.data_sets)} "
        f"data sets by their mean {names.METRICS[ranking.metric]}, and compared at the 5% level by "
        f"{tests} two-sided Wilcoxon signed-rank test with Holm's correction. {ranking.blocks} "
        f"{ranking.conclusion}"
    )


def _flows(data: DataFacts, name: str | None = None) -> str:
    whole = sum(file.sampled_from or 0 for file in data.files)
    drawn = f", a stratified sample of {whole:,}" if whole else ""
    return (
        f"{name or Path(data.name).name} ({plural(data.rows, 'flow')}{drawn}; "
        f"{data.distinct_rows:,} distinct; {data.attacks / data.rows:.1%} attacks)"
    )


def _data(run: RunRecord) -> list[str]:
    facts = run.facts
    nominal = f", {len(facts.nominal)} of them nominal" if facts.nominal else ""
    sentences = [
        f"We used {_flows(facts.data, facts.study.name)}, "
        f"with {plural(len(facts.features), 'feature')}{nominal}."
    ]
    if facts.synthetic:
        sentences.append("The flows are synthetic.")
    if facts.data.excluded:
        sentences.append(f"These columns were not used: {left_out(facts.data.excluded)}.")
    if aside := sum(lines.rows for file in facts.files for lines in file.set_aside):
        sentences.append(f"Lines that held no usable flow were set aside ({aside:,}).")
    return sentences


def _task(run: RunRecord) -> str:
    study = run.facts.study
    benign = join_truncated(run.facts.data.benign)
    if not study.multiclass:
        return f"The task was to tell attacks from benign flows (labelled {benign})."
    classes = run.details["classes"]
    return (
        f"The task had {len(classes)} classes ({join_truncated(classes, 12)}); precision, recall "
        "and F1 are unweighted means over them."
    )


def _split(facts: Facts) -> str:
    study = facts.study
    repeats = study.repeats or 1
    first = facts.folds[0]
    together = "" if study.as_published else ", with identical flows kept on one side"
    seen = f"{first.test_rows_in_training:,} of which also occur in training"
    cases = len(facts.folds) // repeats
    if facts.test:
        how = f"on {_flows(facts.test)}, {seen}"
    elif study.split == "time":
        how = f"on the last {first.test_rows:,} flows by time, {seen}"
    elif study.split:
        what = "files" if study.split == "file" else "attack families"
        how = f"by leaving out each of {cases} {what}"
    elif study.holdout:
        how = f"on a stratified {study.holdout:.0%} of the flows{together}"
    else:
        how = f"by stratified {study.folds}-fold cross-validation{together}"
    again = f", {repeats} times with different seeds" if repeats > 1 else ""
    return f"Every method was tested {how}{again} (base seed {study.seed})."


def _training(facts: Facts) -> list[str]:
    study = facts.study
    source = "all the rows, as the paper did" if study.as_published else "the training rows alone"
    has_attacks = facts.data.attacks > 0
    small_classes = ""
    if study.multiclass and study.balancing:
        small_classes = f", with a class under {TINY_CLASS} rows " + (
            "left whole" if study.balancing == "under" else f"counted as {TINY_CLASS}"
        )
    dropped = "constant and duplicated columns were dropped, and " if has_attacks else ""
    sentences = [
        f"Cleaning, scaling and selection were learned from {source}: {dropped}missing or infinite "
        "values took the median or, where that would hide them, a value below the column's range.",
        f"For models that measure distances or follow gradients, numbers {_SCALED[study.scaling]}, "
        "and nominal features were one-hot encoded; trees saw the values as they were.",
    ]
    methods = (*facts.selections.values(), *facts.models.values())
    if any(each.foreign for each in methods):
        sentences.append(
            "Estimators from outside gpu-ids, and tuned ones, saw those prepared values even if "
            "they were trees, unless they asked for the plain ones."
        )
    if study.balancing:
        balanced = _BALANCED[study.balancing]
        sentences.append(f"{balanced}{small_classes}; test rows were never resampled.")
    if study.benign_only:
        sentences.append(
            "Models were fitted to benign flows alone, and each one's threshold was set on benign "
            "training flows that were held out, for a false-positive rate of at most "
            f"{formats.rate(study.max_fpr or BENIGN_FPR)} with 95% confidence."
        )
        if has_attacks:
            sentences.append("Selectors that use labels saw the training attacks.")
    return sentences


def _methods(run: RunRecord, role: str) -> str:
    """List the models or the selections that have a result, each with the code that ran it."""
    rows = run.results[run.results.status == "ok"]
    if role == MODEL:
        described = run.facts.models
        labels, implementations = rows.model, rows.implementation
    else:
        described = run.facts.selections
        labels, implementations = rows.selection, rows.select_implementation
    # The members of a sweep differ only in their sizes, so they are described once.
    sweeps: dict[tuple[str, str], list[str]] = defaultdict(list)
    for label, description in described.items():
        used = " and ".join(implementations[labels == label].dropna().unique())
        if label != BASELINE and used:
            sweeps[description.family if description.size else label, used].append(label)
    items = [
        f"{_method(members, described, role)}, run by {used}"
        for (_, used), members in sweeps.items()
    ]
    return "; ".join(items) or "without a result"


def _method(labels: list[str], descriptions: Mapping[str, Description], role: str) -> str:
    """Describe one model or selection, or one selector at several sizes."""
    label = labels[0]
    described = descriptions[label]
    text = names.readable(label, described, role)
    if len(labels) > 1:
        text = names.of_selector(described, label)
    if described.is_ours:
        candidate = parse_one(str(described.spec), role, may_import=False)
        spelt_out = _spelt_out(candidate, with_size=len(labels) == 1)
        is_named = label != described.spec and text.casefold() != spelt_out.casefold()
        text = f"{text}, which is {spelt_out}" if is_named else spelt_out
    if len(labels) > 1:
        text += f" at k = {', '.join(str(descriptions[each].size) for each in labels)}"
    return text


def _spelt_out(candidate: Candidate, with_size: bool = True) -> str:
    """Name a candidate with the value of every option, defaults included."""
    steps = []
    for step in candidate.steps:
        kind = KNOWN[candidate.role][step.name]
        parameters = inspect.signature(kind).parameters
        options = {key: parameters[key].default for key in kind.options} | step.options
        if not with_size and step is candidate.steps[-1]:
            options.pop("k", None)
        inner = options.pop("estimator", None)
        listed = options.pop("names", ())
        shown = [*listed, *(f"{k} = {v}" for k, v in options.items() if v is not None)]
        name = names.plain_name(step.name, candidate.role)
        if shown:
            name += f" ({', '.join(shown)})"
        steps.append(f"{name} around {_spelt_out(inner)}" if inner else name)
    return ", then ".join(steps)


def _tuning(run: RunRecord) -> Iterator[str]:
    """Say how each model that tunes itself searched, and what it chose most often."""
    searches = {
        entry["model"]: entry["tuning"] for entry in run.details["models"] if "tuning" in entry
    }
    for label, tuning in searches.items():
        name = names.readable(label, run.facts.models[label], MODEL)
        for search in tuning:
            values = "; ".join(
                f"{parameter}: {join_truncated(tried, 12)}"
                for parameter, tried in search["values"].items()
            )
            together = ", with identical flows kept together" if search["grouped"] else ""
            yield (
                f"In each fit, {name} ({search['estimator']}) was tuned on the training rows by a "
                f"{search['search']} search of {plural(search['settings'], 'setting')} ({values}), "
                f"scored by {search['scoring']} in {search['folds']} inner folds{together}."
            )
        chosen = run.results.tuned[run.results.model == label].dropna().value_counts()
        if len(chosen):
            yield (
                f"It most often chose {', '.join(split_list(str(chosen.index[0])))} "
                f"({chosen.iloc[0]} of {plural(int(chosen.sum()), 'fit')})."
            )


def _judging(run: RunRecord) -> list[str]:
    """Say how the subsets were compared with all features, and how the search ran."""
    facts = run.facts
    study = facts.study
    search = facts.search
    if len(study.select) < 2:
        return []
    rule = run.verdict_basis.margin_test.format(
        margin=formats.points(study.margin),
        fpr_margin=formats.points(study.fpr_margin),
        judged_at=formats.judged_at(study),
    )
    if Rule.of(study).compares_counts:
        rule += (
            f"; if its false alarms and its misses were each at most {COUNT_RATIO:g} times those "
            f"of all features plus {COUNT_SLACK}, and together at most {TOTAL_RATIO:g} times plus "
            f"{TOTAL_SLACK}"
        )
    if run.verdict_basis.tests_each_class:
        rule += (
            f"; and if no attack class lost more than {Rule.of(study).class_margin * 100:g} points "
            "of recall plus one flow. One that passed only the first test was judged close"
        )
    reference = ""
    if study.against:
        reference = f", and likewise with {names.of_reference(study.against, facts.selections)}"
    sentences = [
        f"Each selection was compared with all features on the same splits{reference}, and was "
        f"judged as good if {rule}."
    ]
    if study.costs:
        sentences.append(
            f"Among those, the cheapest by the costs in {Path(study.costs).name} was sought."
        )
    if (facts.most_rounds or 1) > 1:
        sentences.append(
            f"An undecided comparison was repeated on up to {facts.most_rounds} rounds of the "
            "splits; the means are those of the first round."
        )
    if search and search.sizes:
        sentences.append(
            f"Under {search.model}, subsets of {join_truncated(map(str, search.sizes), 20)} "
            "features from a stepwise ranking were then tested in that order."
        )
    return sentences


def _machine(facts: Facts) -> str:
    devices = [name for name in dict.fromkeys(facts.hardware.devices.values()) if name != "cpu"]
    versions = (
        f"{package} {facts.versions[package]}"
        for package in ("gpu-ids", "python", "scikit-learn", "numba")
        if package in facts.versions
    )
    return (
        f"Times exclude compilation, and were taken on {plural(facts.threads, 'thread')} of "
        f"{' and '.join([facts.hardware.cpu, *devices])}, with {', '.join(versions)}."
    )

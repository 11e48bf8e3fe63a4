"""The steps of a study, from its first round of fits to its recommendation."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path

from gpu_ids.audit.suspects import suspect_features
from gpu_ids.judge.verdict import GOOD
from gpu_ids.results.advice import ALL_ROWS, Recommendation
from gpu_ids.results.recommendation import with_features
from gpu_ids.results.run import RunRecord
from gpu_ids.study.build import best_model_on, build_run, timed_keys
from gpu_ids.study.folds import ALL_TRAINING
from gpu_ids.study.keys import Kind, Subject
from gpu_ids.study.search import Search, search_for_fewest_features
from gpu_ids.study.sensor import with_meter_saving
from gpu_ids.study.workbench import Workbench
from gpu_ids.study_options import BASELINE


def carry_out(work: Workbench, out: Path | None) -> RunRecord:
    """Run the study. After Ctrl-C, the run holds the cells that had finished."""
    plan = work.plan
    search = None
    try:
        baselines = [each for each in plan.subjects if each.selection == BASELINE]
        at_once = [s for s in plan.subjects if s in baselines or s.model != plan.held_back_model]
        work.run(at_once, phase="")
        work.measure_as_deployed(baselines)

        search = _search(work)
        _time_back_to_back(work, search)
        subjects = list(plan.subjects)
        if search and search.found:
            subjects += [search.found._replace(backend=each) for each in plan.study.backends]
        _judge(work, subjects, search)

        draws = [(draw,) for key in timed_keys(plan, search) for draw in plan.draws(key)]
        work.schedule.run(draws, "random draws")

        run = build_run(work, search, "finished", out)
        answers = [_with_final_list(work, run, advice) for advice in run.facts.recommendations]
        answers = [_with_suspects(work, advice) for advice in answers]
        answers = [with_meter_saving(advice, run.facts) for advice in answers]
        return replace(run, facts=replace(run.facts, recommendations=answers))
    except KeyboardInterrupt:
        return build_run(work, search, "interrupted", out)


def _judge(work: Workbench, subjects: list[Subject], search: Search | None) -> None:
    """Settle the subjects' verdicts, and measure as deployed those that could be recommended."""
    subsets = [
        subject
        for subject in subjects
        if subject.selection != BASELINE and not work.plan.selection(subject).description.is_random
    ]
    # Many rounds are worth their time only where they could change the answer.
    side_issues = [each for each in subsets if search and not _could_beat(work, each, search)]
    work.add_rounds_until_decided(subsets, briefly=side_issues)
    good = [
        each for each in subsets if (found := work.comparison(each)) and found.verdict.name in GOOD
    ]
    work.measure_as_deployed(good)


def _could_beat(work: Workbench, subject: Subject, search: Search) -> bool:
    """Whether the subject is of the best model, and may be smaller or cheaper than the search's."""
    if subject.model != search.model:
        return False
    if not search.found or subject.size or work.plan.table.costs:
        return True
    subset = work.plan.chosen(subject, 0).value
    return bool(subset) and len(subset.kept) < search.found.size


def _search(work: Workbench) -> Search | None:
    """Search for the fewest features with the best model, if the study asks for that and can."""
    plan = work.plan
    has_attacks = all(plan.table.labels[fold.is_train].any() for fold in plan.folds.first)
    if not (plan.study.search and has_attacks):
        return None
    backend = plan.study.leading_backends[0]
    model = best_model_on(work, backend)
    if model is None:
        return None
    return search_for_fewest_features(work, backend, model)


def _time_back_to_back(work: Workbench, search: Search | None) -> None:
    """Time the size that was found, and any subsets that were held back, beside their baselines."""
    by_model = groupby(timed_keys(work.plan, search), lambda key: (key.fold, key.subject.baseline))
    jobs = [tuple(keys) for _, keys in by_model]
    refits = [job for job in jobs if job[0].kind == Kind.REFIT]
    work.schedule.run(work.plan.with_prerequisites(refits), "timing")


def _with_final_list(work: Workbench, run: RunRecord, advice: Recommendation) -> Recommendation:
    """Choose the recommended features again on all the training rows, as ``export`` would.

    Two kinds of list are left as they are: the search's, which was checked, and a recipe's.
    """
    plan = work.plan
    label = advice.selection or ""
    is_searched = run.facts.search is not None and label == run.facts.search.selection
    if is_searched or plan.study.only or label not in plan.study.select:
        return advice
    subject = Subject(advice.backend, "", label)
    fold = 0 if plan.study.has_test else ALL_TRAINING  # with a test file, fold 0 has them all
    selecting = plan.with_prerequisites([(plan.selection_key(subject, fold),)])
    work.schedule.run(selecting, "the final list")
    subset = plan.chosen(subject, fold).value
    if not (subset and subset.kept):
        return advice
    names = [plan.table.names[j] for j in subset.kept]
    best_first = sorted(names, key=lambda name: -subset.scores.get(name, 0))
    return with_features(replace(advice, features_from=ALL_ROWS), best_first, plan.table)


def _with_suspects(work: Workbench, advice: Recommendation) -> Recommendation:
    """Flag recommended features that act like an identifier or a clock, and test without them.

    The values are examined, since no list of such columns' names is ever complete.
    """
    table = work.plan.table
    columns = sorted(map(table.names.index, advice.features))
    suspects = suspect_features(table, columns)
    model = advice.model
    if model is None or not suspects:
        return advice
    advice = replace(advice, suspects=suspects)
    if not (rest := tuple(j for j in columns if table.names[j] not in suspects)):
        return advice
    subject = Subject(advice.backend, model, BASELINE, columns=rest)
    work.run([subject], "checking suspect features")
    return replace(advice, without_suspects=work.errors(subject))

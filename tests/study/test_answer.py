"""Whole studies that end in an answer: matched verdicts, extra rounds, the search, the advice."""

import json
import re
import shlex
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin

import gpu_ids
from benchmarks.calibration import trials
from gpu_ids.report.text.command import command
from gpu_ids.study import units
from gpu_ids.study.runner import Interrupted
from gpu_ids.study.search import sizes_below
from tests.helpers import ROOT, Spy, detection, planted

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
FOREST = "random-forest:trees=20"


class Given(ClassifierMixin, BaseEstimator):
    """A model whose score is its last column, so a test can plant both detectors' scores."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        score = 1 / (1 + np.exp(-np.asarray(X, float)[:, -1]))
        return np.column_stack([1 - score, score])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def study_of_scores(reduced, rows=20_000, **options):
    """``reduced`` computes the subset's scores from the labels, the baseline's scores and noise."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    full = rng.normal(4 * y - 2.3)
    flows = pd.DataFrame({"a": reduced(y, full, rng.normal(size=rows)), "b": full, "label": y})
    return flows, gpu_ids.bench(flows, select="list:a", models=Given(), scaling="none", **options)


def needing_four(rows=6000, seed=0):
    """Each attack shows in one feature, and one attack is rare. Two features are redundant."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(5, rows, p=[0.6, 0.2, 0.1, 0.098, 0.002])
    flows = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("noise")
    for k in range(1, 5):
        flows[f"sign{k}"] = np.abs(rng.normal(size=rows)) + 900 * (kind == k)
    names = np.array(["benign", "dos", "scan", "bot", "worm"])
    return flows.assign(square1=flows.sign1**2, root1=flows.sign1**0.5, label=names[kind])


@pytest.mark.parametrize(
    ("reduced", "verdict", "threshold"),
    [
        (lambda y, full, noise: full - 2, "as-good", "moved"),
        (lambda y, full, noise: full + 2, "as-good", "moved"),
        (lambda y, full, noise: full + 0.02, "as-good", "kept"),
        # More recall for more false alarms, but on a better curve and on a worse one.
        (lambda y, full, noise: noise + 5 * y - 1.9, "better", "moved"),
        (lambda y, full, noise: noise + 3 * y - 0.8, "worse", "none"),
    ],
    ids=["timid", "eager", "same", "better", "worse"],
)
def test_a_verdict_follows_the_curve_and_not_the_threshold(reduced, verdict, threshold):
    flows, run = study_of_scores(reduced)
    row = run.summary.iloc[1]
    assert (row.verdict, row.threshold) == (verdict, threshold)
    assert verdict == "worse" or pd.isna(row.lost_attacks)
    fprs, recalls, _ = metrics.roc_curve(flows.label, flows.a)
    fpr, recall = ((flows.b[flows.label == side] > 0).mean() for side in (0, 1))
    expected = np.interp([fpr, fpr + 0.005], fprs, recalls) - recall
    assert [row.delta_matched_recall, row.delta_judged_recall] == pytest.approx(expected, abs=0.002)


def test_a_budget_shows_what_the_default_threshold_hides():
    def with_some_loud_benign_flows(y, full, noise):
        return np.where((y == 0) & (noise > 2.75), full + 7, full)

    assert study_of_scores(with_some_loud_benign_flows, 60_000)[1].summary.verdict[1] == "close"
    flows, run = study_of_scores(with_some_loud_benign_flows, 60_000, max_fpr=0.001)
    assert (run.summary.verdict[1], run.recommendation.outcome) == ("worse", "keep-all")
    for row, scores in zip(run.summary.itertuples(), (flows.b, flows.a), strict=True):
        expected = np.interp(0.001, *metrics.roc_curve(flows.label, scores)[:2])
        assert row.matched_recall_low < row.matched_recall < row.matched_recall_high
        assert row.matched_recall == pytest.approx(expected, abs=0.01)
    np.testing.assert_allclose(run.per_class.judged_recall, run.summary.matched_recall, atol=1e-4)


def test_too_few_benign_flows_for_a_budget_are_named(cli):
    options = "--select list:rate --select auto --model naive-bayes --max-fpr 0.001 --out run"
    status, shown, notes = cli("bench", "flows.csv", *options.split())
    _, row, auto = gpu_ids.load_run("run").summary.iloc
    assert (status, row.verdict, auto.verdict) == (0, "unclear", "skipped")
    assert "benign flows cannot show a false-positive rate of 0.1%" in row.reason
    assert "Test on at least 5,000" in notes and "too few to show under" in " ".join(shown.split())


def test_auto_keeps_more_for_a_small_budget():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=30_000)
    looks_hostile = (y == 1) | (rng.random(len(y)) < 0.003)
    # The second column only clears the few benign flows that the first takes for attacks.
    X = np.column_stack(
        [
            rng.normal(9 * looks_hostile),
            rng.normal(9 * (looks_hostile & (y == 0))),
            rng.normal(size=len(y)),
        ]
    )
    kept = [
        gpu_ids.make_selector(f"auto:model=knn{more}").fit(X, y).get_support().tolist()
        for more in (",margin=0.01", ",max-fpr=0.001", "")
    ]
    assert kept == [[True, False, False], [True, True, False], [True, True, False]]


def test_extra_rounds_are_untimed_and_only_for_open_comparisons():
    select = ["list:bytes,rate,noise0", "list:noise1", "random:k=4"]
    options = {"select": select, "models": "kmeans"}
    flows = planted(4000, gap=2.5, noise=2)
    run, fixed = (gpu_ids.bench(flows, **options | more) for more in ({}, {"repeats": 2}))
    fits = run.summary.fits_compared.tolist()
    assert fits[1] > 5 and fits[2:] == [5, 5] and set(run.untimed.selection) == {"all", select[0]}
    assert len(run.untimed) == 2 * (fits[1] - 5) and len(run.results) == 20
    assert run.untimed.filter(regex="_s$").isna().all(axis=None) and (run.results.fit_s > 0).all()
    assert (len(fixed.results), len(fixed.untimed), fixed.facts.search) == (40, 0, None)
    second = fixed.results.query("fold >= 5 and selection == 'all'")
    assert run.untimed.query("fold < 10 and selection == 'all'").tp.tolist() == second.tp.tolist()
    assert "--repeats" not in command(run.facts) and "--repeats 2" in command(fixed.facts)


@given(st.integers(1, 5000))
def test_the_sizes_fall_to_one_in_few_steps(features):
    sizes = [features, *sizes_below(features)]
    assert (np.diff(sizes) < 0).all() and sizes[-1] == 1 and len(sizes) < 22


def test_stepwise_passes_over_twins_and_finds_the_rare_attacks_feature():
    flows = needing_four()
    selector = gpu_ids.make_selector("stepwise:k=4").fit(flows.iloc[:, :-1], flows.label)
    kept = selector.get_feature_names_out()
    assert sorted(name[-1] for name in kept) == list("1234") and "noise" not in "".join(kept)


def test_the_default_study_ends_in_the_planted_features_and_their_export(cli):
    needing_four().to_csv("four.csv", index=False)
    status, shown, _ = cli("bench", "four.csv", "--out", "run")
    run, lines = gpu_ids.load_run("run"), shown.splitlines()
    advice, search = run.recommendation, run.facts.search
    assert (status, advice.outcome, advice.selection) == (0, "reduce", "stepwise:k=4")
    assert sorted(name[-1] for name in advice.features) == list("1234")
    assert json.loads(Path("run/recommendation.json").read_text()) == asdict(advice)
    assert run.search.set_index("n_features").lost_attacks[3] == "worm"
    assert (search.as_good_from, search.within_margins_from, search.worse_at) == (4, 3, 2)
    cells = run.results[run.results.model == advice.model]
    assert cells.selection[:5].tolist() == [*run.facts.study.select, advice.selection]
    assert advice.saved.training.reduced_s == pytest.approx(cells.train_s[4::5].mean())
    assert "--select" not in command(run.facts)

    headline = "on these 4 features (of 16)."
    assert len(lines) <= 44 and headline in " ".join(lines[-16:])
    assert Path("run/summary.md").read_text().splitlines()[0].endswith(headline)
    tex = Path("run/summary.tex").read_text()
    assert tex.index(headline) < tex.index("begin{table")
    assert cli(*shlex.split(lines[-1])[1:])[0] == 0
    assert sorted(gpu_ids.load_model("lite.model").features) == sorted(advice.features)
    assert sorted(gpu_ids.export_model("run").features) == sorted(advice.features)
    assert len(gpu_ids.export_model(run, select="stepwise:k=8", model=advice.model).features) == 8

    Path("run/search.csv").write_text(
        "".join(Path("run/search.csv").read_text().splitlines(True)[:2])
    )
    with pytest.raises(gpu_ids.InputError, match=r"search\.csv is cut short"):
        gpu_ids.load_run("run")


def test_a_search_that_is_interrupted_resumes_to_the_same_answer(monkeypatch, tmp_path):
    options, run_cell, ran = {"models": FOREST, "folds": 3}, units.CellUnit.run, []
    spy = Spy()
    whole = gpu_ids.bench(needing_four(3000), executor=spy, **options)

    def interrupt_once(unit, table):
        ran.append(unit)
        if len(ran) == 20:
            raise KeyboardInterrupt
        return run_cell(unit, table)

    monkeypatch.setattr(units.CellUnit, "run", interrupt_once)
    with pytest.raises(Interrupted):
        gpu_ids.bench(needing_four(3000), out=tmp_path, **options)
    assert not ran[-1].is_timed and len(gpu_ids.load_run(tmp_path).results) == 12
    resumed = gpu_ids.bench(needing_four(3000), out=tmp_path, resume=True, **options)
    assert len(ran) == 1 + sum(isinstance(unit, units.CellUnit) for unit in spy.units)
    assert resumed.recommendation == whole.recommendation
    pd.testing.assert_frame_equal(detection(resumed), detection(whole))
    pd.testing.assert_frame_equal(resumed.search, whole.search)


def test_the_search_ranks_without_the_test_rows_and_serves_every_backend():
    train, test = needing_four(2000), needing_four(2000, seed=1)
    runs = [
        gpu_ids.bench(train, test=new, models="knn", repeats=2, backends=backends)
        for new, backends in (
            (test, ["sklearn", "cpu"]),
            (test.assign(noise0=test.label != "benign"), "cpu"),
        )
    ]
    first, second = (
        run.untimed.query("fold == 0 and backend == 'cpu'").set_index("selection").features
        for run in runs
    )
    shared = first.index.intersection(second.index)
    assert len(shared) and first[shared].equals(second[shared])
    found = runs[0].summary[runs[0].summary.selection == runs[0].facts.search.selection]
    assert found.backend.tolist() == ["sklearn", "cpu"] and found.delta_matched_recall.notna().all()


def test_noise_gives_no_detector_and_nothing_to_export(cli):
    flows = planted(1500)
    flows.assign(label=np.random.default_rng(0).permutation(flows.label)).to_csv(
        "noise.csv", index=False
    )
    shown = cli("bench", "noise.csv", "--repeats", 1, "--out", "run")[1]
    run = gpu_ids.load_run("run")
    advice = run.recommendation
    assert (advice.outcome, advice.model, advice.features, run.facts.search) == (
        "no-detector",
        None,
        [],
        None,
    )
    assert "No model here" in shown and "gpu-ids export" not in shown
    assert "no detector" in cli("export", "run", "--out", "lite.model")[2]


def test_from_2017_to_2018_there_is_no_detector_and_the_shift_is_why(shared):
    train, test = (
        shared / "data/cicids2017/web-attacks.csv",
        shared / "data/cse-cic-ids2018/mixed-1000.csv",
    )
    advice = gpu_ids.bench(train, test=test, select="forest:k=10", repeats=2).recommendation
    assert advice.outcome == "no-detector" and "distributed differently" in " ".join(
        advice.findings
    )


def test_keep_all_names_the_sizes_tried_and_claims_no_saving(cli):
    needing_four(3000).assign(sign0=lambda f: (f.label != "benign") * 7.0 + f.noise0).to_csv(
        "a.csv", index=False
    )
    shown = cli(
        "bench", "a.csv", "--select", "list:noise1,noise2", "--model", FOREST, "--out", "run"
    )[1]
    advice = gpu_ids.load_run("run").recommendation
    assert (advice.outcome, advice.selection, advice.sizes_tried) == ("keep-all", "all", [2])
    assert advice.saved is advice.lost is None and len(advice.features) == 17
    assert "list:noise1,noise2 is worse" in " ".join(shown.split()) and not re.search(
        "[Ss]aves|less", shown[shown.index("Use ") :]
    )
    assert advice.findings
    for name in ("summary.md", "summary.tex", "report.html"):
        assert "Serious (shortcut)" in Path("run", name).read_text()


def test_under_multiclass_each_recall_has_its_name(cli):
    shown = cli(
        "bench", "flows.csv", "--multiclass", "--select", "all", "--model", "knn", "--out", "run"
    )[1]
    run, text = gpu_ids.load_run("run"), Path("run/summary.md").read_text()
    row, confusion = run.summary.iloc[0], np.array(run.details["models"][0]["confusion"])
    assert "| Macro recall | Macro F1 | Flagged | FPR |" in text and "| Recall" not in text
    assert re.search(f"{row.attack_recall:.2%}.*{row.recall:.2%}", shown)
    assert re.search(f"{100 * row.recall:.2f} ±.*{100 * row.attack_recall:.2f} ±", text)
    assert "flagged as any attack" in shown and "Macro" in shown
    np.testing.assert_allclose(
        run.per_class.class_recall, (confusion.diagonal() / confusion.sum(1))[1:]
    )
    np.testing.assert_allclose(
        run.per_class.class_precision, (confusion.diagonal() / confusion.sum(0))[1:]
    )


def test_an_old_folder_keeps_its_verdicts_and_gets_a_recommendation_from_them():
    stored = ROOT / "tests/stored/run-0.1.0"
    run = gpu_ids.load_run(stored)
    assert run.summary.verdict.tolist() == pd.read_csv(stored / "summary.csv").verdict.tolist()
    assert run.summary.delta_matched_recall.isna().all() and run.recommendation.features


def test_the_calibration_runs_and_finds_few_wrong_verdicts(monkeypatch):
    monkeypatch.setattr(trials, "TRUTH_SEEDS", range(10_000, 10_015))
    said = trials.at_the_margin("simulated", 20, "list:x0,x1,x2", "naive-bayes", repeats=1)
    assert float(re.search(r"([\d.]+)% passed", said)[1]) <= 15

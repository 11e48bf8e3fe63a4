"""The default design on large data: fewer folds, and samples whose figures are weighted."""

import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import gpu_ids
from gpu_ids import study_options
from gpu_ids.evaluation import splits
from gpu_ids.evaluation.metrics import measure
from gpu_ids.judge.bounds import Design, paired_change
from gpu_ids.judge.choice import best_model
from gpu_ids.judge.roc import Sides
from gpu_ids.report.text.command import command
from gpu_ids.study import units
from gpu_ids.study_options import Study
from tests.helpers import planted

MODELS = ["random-forest:trees=10", "knn"]


@pytest.fixture
def flows(monkeypatch, time_once, no_charts):
    """Flows that count as large, with a class of 30 that no model can tell from benign ones."""
    monkeypatch.setattr(study_options, "FEWER_FOLDS", ((3000, 2),))
    monkeypatch.setattr(study_options, "SAMPLE_ABOVE", 3000)
    monkeypatch.setattr(study_options, "SELECTION_ROWS", 1000)
    monkeypatch.setattr(study_options, "QUADRATIC_TEST_ROWS", 1200)
    monkeypatch.setattr(splits, "RARE_CLASS", 50)
    frame = planted(12_000, noise=12, gap=2.0)
    frame.loc[frame.index[frame.label == "benign"][:30], "label"] = "rare"
    return frame


@pytest.mark.parametrize(
    ("distinct", "folds", "is_sampled"),
    [(100_000, 5, False), (125_973, 3, False), (200_000, 3, True), (2_800_000, 2, True)],
)
def test_the_design_follows_the_distinct_flows(distinct, folds, is_sampled):
    study = Study().spelt_out(["cpu"], 2).for_size(distinct)
    assert study.folds == folds
    assert bool(study.selection_rows) == bool(study.quadratic_test_rows) == is_sampled


@pytest.mark.parametrize(
    "given", [{"folds": 5}, {"repeats": 1}, {"holdout": 0.3}, {"split": "time"}, {"has_test": True}]
)
def test_a_design_that_the_user_gives_is_followed_exactly(given):
    study = Study(**given).spelt_out(["cpu"], 2)
    assert study.for_size(2_800_000) == study and study.folds in (5, None)


def test_a_sample_is_weighted_to_the_figures_of_all_the_test_rows(flows):
    options = {"select": "list:bytes,rate", "models": MODELS}
    run = gpu_ids.bench(flows, **options)
    whole = gpu_ids.bench(flows, folds=2, **options)
    cells = run.results.set_index("model")
    assert cells.n_test["knn"].max() < 700 and cells.n_test[MODELS[0]].min() > 5900
    assert (cells[["tp", "fp", "tn", "fn"]].sum(axis=1) - 6000).abs().max() < 10

    ours, exact = (each.summary.set_index(["model", "selection"]) for each in (run, whole))
    figures = ["attack_recall", "fpr", "f1", "roc_auc"]
    pd.testing.assert_frame_equal(ours.loc[MODELS[0], figures], exact.loc[MODELS[0], figures])
    assert np.allclose(ours.loc["knn", figures], exact.loc["knn", figures], atol=0.025)
    sampled, full = ours.loc["knn", "list:bytes,rate"], exact.loc["knn", "list:bytes,rate"]
    assert sampled.tested_share == pytest.approx(0.1, abs=0.01) and full.tested_share == 1
    assert sampled.delta_judged_recall_low < full.delta_judged_recall
    assert sampled.delta_judged_recall_high > full.delta_judged_recall
    baseline = ours.loc["knn", "all"]
    assert baseline.misses == pytest.approx(2 * baseline.fn, abs=2)

    rare = (each.per_class.query("`class` == 'rare' and model == 'knn'") for each in (run, whole))
    assert len({(*table.rows, *table.recall) for table in rare}) == 1


def test_the_whole_study_says_what_it_did_and_can_be_repeated(flows, cli, monkeypatch):
    flows.to_csv("large.csv", index=False)
    fitted = []
    run_cell = units.CellUnit.run
    monkeypatch.setattr(
        units.CellUnit, "run", lambda unit, table: fitted.append(unit) or run_cell(unit, table)
    )
    arguments = ["bench", "large.csv", "--model", MODELS[0], "--model", "knn"]
    status, out, _ = cli(*arguments, "--out", "run")
    printed = " ".join(out.split())
    assert status == 0 and "2 folds test every flow once" in printed
    assert "Selectors saw about 1,000" in printed and "KNN was tested on about 1,200" in printed

    run = gpu_ids.load_run("run")
    assert run.summary.folds_ok.tolist() == [2] * len(run.summary)
    timed = [unit for unit in fitted if unit.is_timed and unit.model.label == MODELS[0]]
    assert sum(len(unit.kept) == 10 for unit in timed) == 2 * 3  # no subset was fitted twice
    assert "--folds" not in command(run.facts)
    assert cli(*shlex.split(command(run.facts))[1:], "--out", "again")[0] == 0
    assert gpu_ids.load_run("again").recommendation == run.recommendation
    assert cli(*arguments, "--out", "run", "--resume")[0] == 0


def test_a_sampled_model_can_be_searched_and_given_a_budget(flows):
    run = gpu_ids.bench(flows, models="knn", max_fpr=0.05)
    advice = run.recommendation
    assert advice.model == "knn" and advice.fpr < 0.08 and advice.recall > 0.85
    assert "scaled up from" in run._repr_html_()
    assert gpu_ids.export_model(run, data=flows).features


def test_a_sampled_model_must_lead_clearly_to_be_the_best():
    def best(knn_misses):
        misses = np.array([1000, knn_misses])
        summary = pd.DataFrame(
            {"model": ["forest", "knn"], "tested_share": [1, 0.01], "fn": misses, "fp": 0}
        ).assign(selection="all", tp=100_000 - misses, tn=400_000, fpr=0.0, roc_auc=0.99)
        summary = summary.assign(attack_recall=summary.tp / 100_000, folds_ok=1)
        return best_model(summary.assign(deployed_recall=np.nan, deployed_fpr=np.nan), Study())

    assert (best(800), best(100)) == ("forest", "knn")


def test_weighted_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=500)
    scores = (rng.random(500) + 0.4 * truth).round(1)
    predicted = (scores > 0.7).astype(int)
    weights = rng.choice([1.0, 40.0], 500)
    ours = measure(truth, predicted, scores, False, weights)
    expected = {
        "roc_auc": metrics.roc_auc_score(truth, scores, sample_weight=weights),
        "pr_auc": metrics.average_precision_score(truth, scores, sample_weight=weights),
        "f1": metrics.f1_score(truth, predicted, sample_weight=weights),
        "mcc": metrics.matthews_corrcoef(truth, predicted, sample_weight=weights),
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def test_the_bounds_of_a_weighted_sample_cover_the_change_over_all_rows():
    rng = np.random.default_rng(1)
    labels = np.repeat([0, 1, 2], [100, 50_000, 800])
    change = np.where(rng.random(len(labels)) < np.array([0, 0.02, 0.6])[labels], -1.0, 0.0)
    truth = change[labels > 0].mean()
    too_high = too_low = 0
    for seed in range(1000):
        rows = np.flatnonzero(splits.sample_keeping_rare(labels, labels >= 0, 1500, seed))
        weights = (np.bincount(labels) / np.bincount(labels[rows]))[labels[rows]]
        sides = Sides.of([rows], labels, np.arange(len(labels)), [weights])
        rate = sides.attacks.rate(change[sides.attacks.rows])
        bounds = paired_change(rate, Design(sides, 0.0))
        too_high += bounds.low > truth
        too_low += bounds.high < truth
        assert bounds.high - bounds.low < 0.02
    assert too_high <= 65 and too_low <= 65  # 5%, and two standard errors

"""An exported subset keeps 0.5 where that is within both margins, and otherwise says why not."""

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from gpu_ids.judge.rule import Rule
from gpu_ids.judge.threshold import HeldOut, set_threshold
from gpu_ids.report.text.model_words import describe_model

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
LABELS = np.resize([0, 1], 40_000)
LOG_ODDS = np.random.default_rng(0).normal(5 * LABELS - 2.5)


def held_out(log_odds):
    return HeldOut(
        np.arange(len(LABELS)), LABELS, 1 / (1 + np.exp(-log_odds)), log_odds > 0, 20_000, 20_000
    )


@pytest.mark.parametrize("shift", [-1.5, 1.5])
def test_it_moves_little_further_than_the_nearer_margin(shift):
    threshold, figures = set_threshold(
        Rule(margins_given=True), held_out(LOG_ODDS + shift), held_out(LOG_ODDS)
    )
    full = figures["all_features"]
    used = (full["recall"] - figures["recall"]) / 0.01, (figures["fpr"] - full["fpr"]) / 0.005
    assert np.sign(threshold - 0.5) == np.sign(shift) and 0.8 < max(used) < 1


@pytest.mark.parametrize("shift", [-1.5, 1.5])
def test_by_default_it_moves_to_the_false_alarms_of_all_features(shift):
    threshold, figures = set_threshold(Rule(), held_out(LOG_ODDS + shift), held_out(LOG_ODDS))
    assert threshold == pytest.approx(1 / (1 + np.exp(-shift)), abs=0.005)
    assert figures["fpr"] == figures["all_features"]["fpr"] and figures["margins"] == "matched"


@pytest.mark.parametrize(("scale", "margins"), [(0.01, "kept"), (2, "none")])
def test_it_stays_where_it_need_not_move_or_nothing_would_do(scale, margins):
    noisy = LOG_ODDS + np.random.default_rng(1).normal(0, scale, len(LABELS))
    threshold, figures = set_threshold(Rule(), held_out(noisy), held_out(LOG_ODDS))
    assert (threshold, figures["margins"]) == (None, margins)


def twins(rows, seed):
    """Naive Bayes counts the three copies thrice, so with them it raises far more alarms."""
    rng = np.random.default_rng(seed)
    attack = rng.random(rows) < 0.05
    signal = rng.normal(3.0 * attack)
    copies = {f"x{j}": signal + rng.normal(0, 0.01, rows) for j in range(3)}
    return pd.DataFrame(copies | {"label": attack.astype(int)})


def test_a_subset_that_is_as_good_only_at_another_threshold_is_exported_with_that_one():
    flows, fresh = twins(30_000, 0), twins(200_000, 1)
    run = gpu_ids.bench(flows, select="list:x0", models="naive-bayes", scaling="none")
    assert run.summary.delta_recall[1] < -0.05 and run.recommendation.lost.threshold == "moved"
    lite = gpu_ids.export_model(run, data=flows)
    full = gpu_ids.export_model(run, select="all", model="naive-bayes", data=flows)
    assert lite.threshold < full.threshold == 0.5
    assert "moved from 0.5" in dict(describe_model(lite))["Threshold"]
    change = pd.Series(lite.predict(fresh) - full.predict(fresh)).groupby(fresh.label).mean()
    assert change[0] < 0.005 and change[1] > -0.012


def test_a_study_with_a_budget_exports_at_that_budget():
    flows = twins(10_000, 0)
    run = gpu_ids.bench(flows, select=[], models="naive-bayes", max_fpr=0.002)
    held = gpu_ids.export_model(run, data=flows).about["held_out"]
    assert held["max_fpr"] == 0.002 >= held["fpr"]

"""The five papers."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpu_ids
from gpu_ids.evaluation import anova
from gpu_ids.recipes import RECIPES, cluster_vote, rerun, steps
from tests.helpers import planted

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
COLUMNS = ["item", "metric", "published", "as_published", "leak_free"]


def compared(run):
    return run.tables["comparison"].set_index(["item", "metric"])


def test_the_papers_28_rates_give_its_four_tables():
    groups = cluster_vote.groups(cluster_vote.PUBLISHED)

    def agrees(frame, expected, tolerance=5.1e-4):
        found = frame.select_dtypes("number").to_numpy(float)
        np.testing.assert_allclose(found, np.array(expected, float), atol=tolerance)

    gap = [None] * 3
    agrees(
        anova.effects(groups),
        [
            [0.233, 1, 0.233, 42.081, 0, 0.627],
            [0.017, 2, 0.008, 1.530, 0.236, 0.109],
            [0.138, 25, 0.006, *gap],
            [0.407, 28, None, *gap],
            [0.155, 27, None, *gap],
        ],
    )
    means = [[0.12175, 0.069428, 4], [0.124, 0.053136, 8], [0.07356, 0.083359, 16]]
    agrees(anova.descriptives(groups), [*means, [0.09486, 0.075865, 28]], 1e-5)
    pairs = anova.comparisons(groups)
    agrees(pairs[["p"]][:3], [[0.999], [0.488], [0.279]])
    agrees(
        pairs.drop(columns="p"),
        [
            [-0.00225, 0.045572, -0.11576, 0.11126],
            [0.04819, 0.041601, -0.05543, 0.15181],
            [0.05044, 0.032224, -0.02983, 0.13070],
            [-0.00225, 0.039471, -0.15616, 0.15166],
            [0.04819, 0.040489, -0.10404, 0.20042],
            [0.05044, 0.028057, -0.02681, 0.12769],
        ],
        2e-5,
    )
    levene = [[3.539, 2, 25, 0.044], [0.133, 2, 25, 0.876], [0.133, 2, 15.940, 0.876]]
    agrees(anova.levene(groups), [*levene, [2.758, 2, 25, 0.083]])


def test_the_anova_is_scipys_on_other_groups():
    rng = np.random.default_rng(0)
    groups = {str(n): rng.normal(n / 9, n, n) for n in (3, 7, 12, 30)}
    assert anova.effects(groups).p[1] == pytest.approx(stats.f_oneway(*groups.values()).pvalue)
    assert anova.levene(groups).p[1] == pytest.approx(stats.levene(*groups.values()).pvalue)


def test_em_fills_a_gap_from_the_other_columns():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 2000))
    whole = np.column_stack([a, b, 5 + 2 * a - b + 0.01 * rng.normal(size=2000), a])
    X = whole.copy()
    X[a > 1, 2], X[np.flatnonzero(a < -1)[:40], 1] = np.nan, np.nan
    np.testing.assert_allclose(steps.conditional_means(X), whole, atol=0.05)


def test_cluster_vote_has_28_items_and_shows_what_the_paper_leaves_out(cli):
    planted(400, noise=1, gap=4).to_csv("few.csv", index=False)
    status, out, _ = cli("reproduce", "cluster-vote", "few.csv", "--out", "run")
    said = " ".join(out.split())
    assert status == 0 and "not a reproduction" in said and "η²" in said
    table = pd.read_csv("run/comparison.csv")
    assert list(table) == COLUMNS and table["item"].nunique() == 28
    assert table.published.notna().tolist() == [True, False, False] * 28

    table = table.set_index(["item", "metric"]).loc["all / som & som"]
    results = pd.read_csv("run/as-published/results.csv")
    own = results.query("selection == 'all' and model.str.endswith('som,second=som')")
    n = own.sum(numeric_only=True)
    assert n.tp + n.fn == n.tn + n.fp and n.unclassified_benign > 0
    assert table.as_published.fpr == pytest.approx(n.fp / (n.fp + n.tn - n.unclassified_benign))
    assert table.as_published.recall == pytest.approx(n.tp / (n.tp + n.fn - n.unclassified_attacks))
    assert table.leak_free.recall <= 1 - table.leak_free.unclassified / 10
    assert set(pd.read_csv("run/anova.csv").rates) == {"published", "as_published", "leak_free"}
    assert pd.read_csv("run/results.csv").n_test.sum() == 400 * 28


def test_selecting_as_published_finds_signal_in_noise_and_leak_free_does_not(monkeypatch):
    from gpu_ids.recipes.base import Item, Setup

    flows = planted(120, noise=1500)
    flows["label"] = np.random.default_rng(1).permutation(flows.label)
    leaky = replace(
        RECIPES["stacking"],
        items=lambda data: [Item("filter", "correlation:k=20", "naive-bayes")],
        as_published=lambda data, *_: Setup(data, {"as_published": True}),
        leak_free=lambda data, *_: Setup(data, {}),
        claims=(),
        needs_test=False,
    )
    monkeypatch.setitem(RECIPES, "leaky", leaky)
    area = compared(gpu_ids.reproduce("leaky", flows)).loc["filter", "roc_auc"]
    assert area.as_published > 0.85 and area.leak_free < 0.65


def test_stacking_weights_its_rates_by_class_as_the_paper_does(nsl_kdd, monkeypatch):
    singles = replace(RECIPES["stacking"], claims=())
    singles = replace(singles, items=lambda data: RECIPES["full"].items(data)[:4])
    monkeypatch.setitem(RECIPES, "full", RECIPES["stacking"])
    monkeypatch.setitem(RECIPES, "stacking", singles)
    run = gpu_ids.reproduce("stacking", nsl_kdd[0], test=nsl_kdd[1])
    table = compared(run).dropna()
    assert len(table) == 20 and (table.as_published - table.published).abs().max() < 0.0015
    assert run.info["recipe"]["papers_data"]


def test_stacking_on_other_flows_claims_no_reproduction(tmp_path):
    run = gpu_ids.reproduce("stacking", planted(300), test=planted(200, seed=1))
    assert compared(run).xs("accuracy", level=1).leak_free.gt(0.9).sum() == 7
    assert not run.info["recipe"]["papers_data"]
    run.save(tmp_path)
    assert json.loads((tmp_path / "as-published/run.json").read_text())["study"]["repeats"] == 1


def test_lite_forest_on_friday(shared):
    data = gpu_ids.load(shared / "data/cicids2017/friday-ddos-5000.csv")
    run = gpu_ids.reproduce("lite-forest", data)
    first = run.as_published.results.iloc[0]
    assert first.n_train + first.n_test == round(
        (~(data.X.drop(columns="Protocol") < 0).any(axis=1)).sum() / 10
    )
    assert first.n_test / first.n_train == pytest.approx(4 / 6, abs=0.02)
    assert "Protocol" not in run.info["features"] and run.results.n_test[0] == 2000
    counts = compared(run).leak_free.unstack()[["tp", "fp", "tn", "fn"]]
    np.testing.assert_allclose(counts.sum(axis=1), [2000] * 8)
    assert len(run.details["selections"][-1]["shap"]) == 10


def test_binary_classifiers_on_netflow(shared):
    run = gpu_ids.reproduce("binary-classifiers", shared / "data/netflow")
    assert set(
        zip(run.as_published.results.n_train, run.as_published.results.n_test, strict=True)
    ) == {(5000, 950)}
    assert run.info["data"]["classes"] == {"DoS": 5905, "Benign": 45}
    strongest = run.tables["correlations"].feature[1]
    assert run.as_published.results.features[1] == strongest == "TCP_WIN_MAX_IN"
    posterior = run.tables["posterior"]
    assert (posterior.low < posterior["mean"]).all() and (posterior["mean"] < posterior.high).all()


def test_ensemble_selection_sets_its_savings_beside_the_papers():
    run = gpu_ids.reproduce("ensemble-selection", planted(240, noise=27))
    table, summary = compared(run), run.summary.groupby("selection")
    assert table.published.dropna().tolist() == [0.8438, 0.1693]
    seconds = summary.total_s.sum()
    saved = table.leak_free["4 votes / all three models", "time_saved"]
    assert saved == pytest.approx(1 - seconds["vote:k=20,votes=4"] / seconds["all"])
    votes, sizes = run.tables["votes"], run.as_published.summary.groupby("selection").n_features
    assert votes.votes.sum() == 100
    assert (votes.votes >= 4).sum() == sizes.mean()["vote:k=20,votes=4"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["stackng"], "Did you mean 'stacking'"),
        (["stacking", "flows.csv"], "Give --test FILE"),
        (["lite-forest", "flows.csv", "--test", "flows.csv"], "Leave out --test"),
        (["lite-forest", "flows.csv"], "needs 10 benign flows, and has"),
        (["binary-classifiers", "scans.csv"], "needs the class DoS"),
        (["binary-classifiers", "sorted.csv"], "lack the class benign"),
        (["cluster-vote", "benign.csv"], "every flow is of one class"),
    ],
)
def test_data_that_a_recipe_cannot_use_is_refused_with_the_cause(cli, arguments, said):
    flows = planted()
    flows.replace("dos", "DDoS").to_csv("scans.csv", index=False)
    flows.sort_values("label").to_csv("sorted.csv", index=False)
    flows.query("label == 'benign'").to_csv("benign.csv", index=False)
    status, _, error = cli("reproduce", *arguments, "--out", "run")
    assert status == 2 and said in error


def test_synthetic_flows_are_never_the_papers():
    data = gpu_ids.load(planted().assign(flow_id="synthetic-1"))
    alike = replace(RECIPES["cluster-vote"], counts=[(600, int(data.y.sum()))])
    assert "synthetic" in rerun._caveat(alike, data, None)
    assert rerun._caveat(alike, gpu_ids.load(planted()), None) is None

"""``because``: a planted cause is named first, and the weights are the textbook's."""

import numpy as np
import pandas as pd
import pytest
import xgboost

import gpu_ids
from gpu_ids.kernels.cpu.branches import end_nodes
from gpu_ids.lite.format.trees import trees_of
from gpu_ids.lite.serve.explain import Explainer
from tests.helpers import planted

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
TREES = ["random-forest:trees=9", "extra-trees:trees=9", "decision-tree", "c45", "xgboost:trees=9"]
MODELS = [*TREES, "lightgbm:trees=30", "logistic", "kmeans", "som", "knn", "naive-bayes", "svm"]


def two_attacks():
    """A flood has many bytes, and a scan an odd protocol. Nothing else differs."""
    flows = planted(1500, noise=2, attacks=0).assign(proto="tcp")
    flows.loc[:299, ["bytes", "label"]] = 90_000.0, "flood"
    flows.loc[300:599, ["proto", "label"]] = "icmp", "scan"
    return flows


def exported(flows, model, **options):
    run = gpu_ids.bench(flows, select=[], models=model, folds=2, repeats=1, **options)
    return gpu_ids.export_model(run, select="all", model=model, data=flows)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *((model, {}) for model in MODELS),
        *((model, {"multiclass": True}) for model in (TREES[0], TREES[-1], "logistic")),
        ("kmeans", {"benign_only": True}),
    ],
)
def test_each_alarm_names_its_own_cause_beside_the_benign_norm(model, options):
    flows = two_attacks()
    scored = exported(flows, model, **options).score(flows, explain=True)
    assert (scored.because.notna() == (scored.verdict == "attack")).all()
    median = flows.bytes[600:].quantile(0.5, interpolation="nearest")
    assert scored.because[:300].str.startswith(f"bytes=90000 (benign {median:.4g})").mean() > 0.85
    assert scored.because[300:600].str.startswith("proto=icmp (benign tcp)").mean() > 0.95


def test_the_isolation_forest_names_what_isolated_a_flow():
    flows = planted(3000, noise=2, attacks=0).drop(columns="proto")
    odd = flows[:200].assign(rate=6.0, noise0=-6.0, bytes=1e5, label="odd")
    lite = exported(pd.concat([flows, odd]), "isolation-forest")
    assert lite.score(odd, explain=True).because.str.match("rate|noise0|bytes").mean() > 0.9


def numbers(model):
    flows = planted(900, gap=1).drop(columns="proto")
    lite = exported(flows, model)._lite
    return lite, flows.drop(columns="label").to_numpy()


def test_a_forests_contributions_add_up_to_the_score_less_its_mean():
    lite, X = numbers(TREES[0])
    scores = 1 - lite.shares(X)[:, 0]
    total = Explainer(lite).weights(X).sum(axis=1)
    np.testing.assert_allclose(total / 2, scores - scores.mean(), atol=1e-3)


def test_boosted_trees_are_read_as_their_libraries_read_them():
    for model in ("xgboost:trees=5", "lightgbm:trees=5"):
        lite, X = numbers(model)
        X, booster = X.astype(np.float32), lite.model.booster_
        ours = sum(t.shares[end_nodes(t, X.T.copy()), 1] for t in trees_of(lite.model))
        if isinstance(booster, xgboost.Booster):
            theirs = (
                booster.inplace_predict(X, predict_type="margin") - lite.model.base_margins()[1]
            )
        else:
            theirs = booster.predict(X, raw_score=True)
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_shares_of_the_distance_add_up_to_it():
    lite, X = numbers("knn")
    rows, benign = lite.detector.encode(X), lite.model.rows_[lite.model.labels_ == 0]
    nearest = ((rows[:, None] - benign) ** 2).sum(axis=2).min(axis=1)
    np.testing.assert_allclose(Explainer(lite).weights(X).sum(axis=1), nearest, atol=1e-6)


def test_the_command_writes_it_and_names_stay_text(cli):
    flows = two_attacks().rename(columns={"bytes": "=cmd"})
    exported(flows, "decision-tree").save("m")
    flows.to_csv("new.csv", index=False)
    flows[700:].to_csv("quiet.csv", index=False)
    assert cli("score", "m", "new.csv", "quiet.csv", "--explain", "--out", "s.csv")[0] == 0
    assert pd.read_csv("s.csv").because[0].startswith("'=cmd=90000")

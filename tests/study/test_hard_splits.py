"""Harder splits, recall by class, and what is said of selectors."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import gpu_ids
from gpu_ids.evaluation.selections import against_random, stability
from tests.helpers import Spy, planted, with_a_rare_attack

pytestmark = pytest.mark.usefixtures("time_once")
BARE = {"select": [], "models": "majority"}


def folds_of(data, **options):
    spy = Spy()
    run = gpu_ids.bench(data, executor=spy, **BARE, **options)
    return list({unit.fold.number: unit.fold for unit in spy.units}.values()), run


def test_a_time_split_trains_on_the_past_and_never_cuts_a_moment():
    minutes = np.random.default_rng(0).integers(50, size=600)
    times = pd.Series([f"2020-03-01 10:{minute:02}" for minute in minutes])
    times[:3] = "unknown"
    folds, run = folds_of(planted().assign(Timestamp=times), split="time")
    assert len(folds) == 5 and minutes[folds[0].train].max() < minutes[folds[0].test].min()
    assert abs(len(folds[0].train) - 0.7 * 597) < 10
    assert sorted({*folds[0].train, *folds[0].test}) == list(range(3, 600))
    assert "3 rows with no valid time" in run.info["notes"][0]


def test_a_future_without_attacks_is_refused():
    flows = planted().sort_values("label", ascending=False).assign(ts=range(600))
    with pytest.raises(gpu_ids.InputError, match="the later 30% of the flows have no attacks"):
        gpu_ids.bench(flows, split="time")


def test_a_file_split_leaves_each_out_and_reports_the_overlap(tmp_path):
    days = (
        planted(100, attacks=0),
        planted(200, seed=1),
        pd.concat([planted(300, seed=2), planted(100, attacks=0)[:9]]),
    )
    for day, flows in enumerate(days):
        flows.to_csv(tmp_path / f"{day}.csv", index=False)
    folds, run = folds_of(tmp_path, split="file")
    assert [(fold.test[0], len(fold.test), len(fold.train)) for fold in folds] == [
        (0, 100, 509),
        (100, 200, 409),
        (300, 309, 300),
    ]
    assert [fold["test_rows_in_training"] for fold in run.info["folds"]] == [9, 0, 9]
    assert run.results.recall.isna().tolist() == [True, False, False]


def test_an_attack_split_leaves_out_whole_families_and_their_copies():
    flows = planted(900)
    attack = flows.label != "benign"
    flows.loc[attack, "label"] = np.resize(
        ["DoS Hulk", "DoS slowloris", "DDoS", "PortScan"], attack.sum()
    )
    flows = pd.concat([flows, flows[flows.label == "DDoS"][:5].assign(label="PortScan")])
    folds, run = folds_of(flows, split="attack")
    tested = [set(flows.label.iloc[fold.test]) - {"benign"} for fold in folds]
    assert tested == [{"DDoS"}, {"DoS Hulk", "DoS slowloris"}, {"PortScan"}]
    for fold, names in zip(folds, tested, strict=True):
        assert not names & set(flows.label.iloc[fold.train])
        assert not set(flows.index[fold.train]) & set(flows.index[fold.test])
    assert (sum(fold.is_test for fold in folds) == 1).all()
    assert not run.per_class.in_training.any()


def test_a_subset_that_keeps_its_f1_but_loses_a_rare_attack_is_named():
    select = ["list:bytes,rate", "list:bytes,rate,beacon"]
    run = gpu_ids.bench(with_a_rare_attack(), select=select, models="random-forest")
    assert run.summary.verdict.tolist() == ["baseline", "close", "as-good"]
    assert run.summary.lost_attacks.fillna("").tolist() == ["", "=worm", ""]
    worm = run.per_class[run.per_class["class"] == "=worm"]
    assert worm[["rows", "recall", "recall_full"]].to_numpy().tolist() == [
        [20, 1, 1],
        [20, 0, 1],
        [20, 1, 1],
    ]


def test_recall_by_class_is_that_of_the_predictions():
    train, test = (planted(gap=1, noise=0, seed=s).drop(columns="proto") for s in (0, 1))
    flagged = (
        KNeighborsClassifier()
        .fit(train.iloc[:, :2], train.label != "benign")
        .predict(test.iloc[:, :2])
    )
    run = gpu_ids.bench(train, test=test, select=[], models="knn", scaling="none", repeats=2)
    expected = pd.Series(flagged).groupby(test.label).mean()[["dos", "scan"]]
    np.testing.assert_allclose(run.per_class.recall, expected)


def test_nsl_kdd_has_families_and_attacks_seen_only_in_the_test(nsl_kdd):
    classes = gpu_ids.bench(nsl_kdd[0], test=nsl_kdd[1], repeats=1, **BARE).per_class
    families = classes[classes.level == "family"].set_index("class").rows.to_dict()
    assert families == {"DoS": 7460, "Probe": 2421, "R2L": 2885, "U2R": 67}
    assert (~classes.in_training).sum() == 17


def test_for_subsets_of_one_size_nogueiras_index_is_kunchevas():
    rng = np.random.default_rng(0)
    subsets = [{0, 1, *rng.choice(range(2, 20), 3, replace=False)} for _ in range(6)]
    shared = np.mean([len(a & b) for a in subsets for b in subsets if a is not b])
    assert stability(subsets, 20) == pytest.approx((shared * 20 - 25) / (5 * 15))
    assert stability([[1, 2]] * 3, 9) == 1 and np.isnan(stability([[1]], 9))


def test_chance_beats_random_subsets_under_once_in_twenty():
    scores = np.random.default_rng(0).normal(size=(2000, 5, 4))
    answers = [against_random(fits[:, 0], fits[:, 1:])[2] for fits in scores]
    assert 0.01 < answers.count("yes") / 2000 < 0.055


def test_a_selector_beats_draws_of_its_size_and_noise_does_not():
    select = ["chi2:k=2", "list:noise0,noise1,noise2"]
    run = gpu_ids.bench(planted(noise=20), select=select, models="knn", draws=4)
    good, noise = (run.summary.iloc[i] for i in (1, 2))
    assert (good.beats_random, good.random_draws, good.stability) == ("yes", 20, 1)
    assert noise.beats_random != "yes" and len(run.results) == 15
    saved = run.summary.total_s[0] - good.total_s
    assert (
        saved <= 0
        or (good.payback_refits - 1) * saved < good.select_s <= good.payback_refits * saved
    )

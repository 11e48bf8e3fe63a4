"""A recommendation that is safe by default: level errors, no class lost, and a kept promise."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

import gpu_ids
from gpu_ids.report.backend_results import split_by_backend
from gpu_ids.report.text.answer import answer_of
from gpu_ids.report.text.command import command
from tests.helpers import ROOT, planted
from tests.study.test_answer import FOREST, Given, needing_four, study_of_scores

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")


def said(run):
    answer = answer_of(split_by_backend([run])[0])
    return " ".join([answer.headline, *(s for _, sentences in answer.lines() for s in sentences)])


def with_lookalikes(rows=20_000, seed=0, share=0.003):
    """``alarm`` finds every attack, and a few benign flows too. Only ``clear`` rules those out."""
    rng = np.random.default_rng(seed)
    attack = rng.random(rows) < 0.4
    lookalike = ~attack & (rng.random(rows) < share)
    flows = pd.DataFrame(rng.normal(size=(rows, 4))).add_prefix("noise")
    flows["alarm"] = rng.normal(12 * (attack | lookalike)).round(1)
    flows["clear"] = rng.normal(12 * lookalike).round(1)
    return flows.assign(label=np.where(attack, "dos", "benign"))


def test_a_subset_within_the_margins_but_with_many_more_false_alarms_is_only_close(tmp_path):
    flows = with_lookalikes()
    run = gpu_ids.bench(flows, models=FOREST, out=tmp_path)
    advice, lookalikes = run.recommendation, (flows.clear > 6).sum()
    assert sorted(advice.features) == ["alarm", "clear"]
    assert run.search.set_index("n_features").verdict[1] == "close"
    assert advice.cheaper.features == ["alarm"] and advice.cheaper.false_alarms_full <= 2
    assert advice.cheaper.false_alarms == pytest.approx(lookalikes, abs=2)
    assert f"raise {advice.cheaper.false_alarms:.0f} false alarms" in said(run)
    assert said(run).startswith("Use a random forest (trees = 20) on these 2 features")
    assert gpu_ids.load_run(tmp_path).recommendation == advice
    assert gpu_ids.export_model(run, data=flows, select="stepwise:k=1", model=FOREST).features == [
        "alarm"
    ]


def test_a_margin_that_is_given_replaces_the_test_of_counts_even_if_it_is_the_default():
    run = gpu_ids.bench(with_lookalikes(), models=FOREST, margin=0.01)
    assert run.recommendation.features == ["alarm"] and "--margin 0.01" in command(run.facts)
    assert re.search(r"within the margins, with \d\d false alarms where all have \d\.", said(run))


@pytest.mark.parametrize("options", [{}, {"margin": 0.03}, {"max_fpr": 0.01}])
def test_no_margin_or_budget_replaces_the_test_of_the_classes(options):
    select = ["list:sign1,sign2,sign3", "list:sign1,sign2,sign3,sign4"]
    run = gpu_ids.bench(needing_four(), select=select, models="knn", **options)
    assert run.summary.verdict.tolist() == ["baseline", "close", "as-good"]
    assert "worm flows" in run.summary.reason[1] and run.recommendation.selection == select[1]


def test_a_small_class_that_is_only_just_caught_is_not_level():
    rng = np.random.default_rng(0)
    label = np.repeat(["benign", "dos", "web"], [6000, 3000, 12])
    full = np.where(label == "benign", -5, 5) + rng.normal(0, 0.1, len(label))
    flows = pd.DataFrame({"a": np.where(label == "web", 0.3, full), "b": full, "label": label})
    row = gpu_ids.bench(flows, select="list:a", models=Given(), scaling="none").summary.iloc[1]
    assert (row.verdict, row.misses, row.poorer_attacks) == ("close", 0, "web")


@pytest.mark.parametrize("options", [{}, {"margin": 0.01}])
def test_thirty_attacks_cannot_vouch_for_a_subset(options):
    rng = np.random.default_rng(0)
    attack = np.arange(30_030) < 30
    full, reduced = (rng.normal(gap * attack - 4) for gap in (4.4, 4.2))
    flows = pd.DataFrame({"a": reduced, "b": full, "label": attack.astype(int)})
    run = gpu_ids.bench(flows, select="list:a", models=Given(), scaling="none", **options)
    assert (run.summary.verdict[1], run.recommendation.outcome) == ("unclear", "keep-all")
    assert "30 distinct attacks cannot show" in said(run)


def test_wrong_subsets_seldom_pass_and_right_ones_do():
    """The whole path from scores to verdicts, on planted detectors whose truth is known."""

    def verdicts(blur, **options):
        found = []
        for seed in range(30):
            rng = np.random.default_rng(seed)
            y = rng.integers(2, size=8000)
            full = rng.normal(5.2 * y - 2.6)
            flows = pd.DataFrame({"a": full + rng.normal(0, blur, len(y)), "b": full, "label": y})
            run = gpu_ids.bench(
                flows,
                select="list:a",
                models=Given(),
                scaling="none",
                folds=2,
                repeats=1,
                **options,
            )
            found.append(run.summary.verdict[1])
        return pd.Series(found)

    # A blur of 0.45 takes both error rates from Φ(−2.6) = 0.47% to Φ(−2.6 ÷ 1.097) = 0.89%.
    assert verdicts(0.45).isin(["as-good", "better"]).sum() <= 1
    assert (verdicts(0.02) == "as-good").sum() >= 27
    # With a blur of 0.67, recall at 0.97% false positives is 1.9 points lower: twice the margin.
    assert verdicts(0.67, margin=0.01).isin(["as-good", "better", "close"]).sum() <= 1


def test_under_multiclass_a_subset_must_name_the_classes_too():
    flows = needing_four(4000)
    flows["any"] = (9.0 * (flows.label != "benign") + flows.noise0.abs()).round(1)
    options = {"select": "list:any", "models": FOREST, "repeats": 1}
    assert gpu_ids.bench(flows, **options).summary.verdict[1] == "as-good"
    row = gpu_ids.bench(flows, multiclass=True, **options).summary.iloc[1]
    assert row.verdict == "worse" and "own recall" in row.reason and "scan" in row.lost_attacks
    run = gpu_ids.bench(flows, multiclass=True, models=FOREST, repeats=1)
    assert len(run.recommendation.features) >= 3 and "own recall" in said(run)


def test_a_selection_that_keeps_every_feature_is_skipped(cli):
    options = "--select", "forest:k=10", "--model", "naive-bayes", "--out", "run"
    status, shown, _ = cli("bench", "flows.csv", *options)
    run = gpu_ids.load_run("run")
    assert (status, run.summary.verdict[1], set(run.results.status[1::2])) == (
        0,
        "skipped",
        {"skipped"},
    )
    assert "no smaller subset was tried" in shown and "as-good" not in shown
    assert cli("export", "run", *options[:4], "--out", "m")[0] == 0


@pytest.mark.parametrize(("against", "kept"), [("stepwise:k=4", 4), ("stepwise:k=6+chi2:k=2", 2)])
def test_a_selection_that_looks_like_a_size_of_the_search_is_its_own(tmp_path, against, kept):
    flows = needing_four()
    gpu_ids.bench(flows, against=against, models="knn", folds=3, repeats=1, out=tmp_path)
    run = gpu_ids.load_run(tmp_path)
    assert run.summary.set_index("selection").n_features[against] == kept
    assert run.summary.selection.is_unique and run.facts.search.selection == "stepwise:k=4"
    assert gpu_ids.export_model(run, data=flows).features == run.recommendation.features


def drifting(rows=9000):
    """The benign flows become more uniform, so a threshold from the earlier ones is too high."""
    rng = np.random.default_rng(0)
    attack, is_early = rng.random(rows) < 0.4, np.arange(rows) < 0.6 * rows
    is_odd = ~attack & is_early & (rng.random(rows) < 0.05)
    times = pd.date_range("2024-01-01", periods=rows, freq="s").astype(str)
    rate = rng.normal(6.0 * attack + 4.8 * is_odd)
    return pd.DataFrame(
        {"Timestamp": times, "rate": rate, "size": rng.normal(size=rows), "label": attack * 1}
    )


@pytest.mark.parametrize("model", ["logistic", FOREST])
def test_the_answer_promises_what_the_export_delivers(model):
    flows = drifting()
    run = gpu_ids.bench(flows, split="time", max_fpr="5/1000", select=[], models=model, repeats=2)
    advice, tested = run.recommendation, gpu_ids.export_model(run, data=flows).about["tested"]
    assert (advice.recall, advice.fpr) == pytest.approx((tested["recall"], tested["fpr"]))
    assert advice.recall < 0.7 and run.summary.matched_recall[0] > 0.95
    assert said(run).startswith("The best detector here is weak")


def test_over_folds_the_promise_holds_on_fresh_flows():
    flows, fresh = planted(30_000, gap=2), planted(100_000, gap=2, seed=1)
    run = gpu_ids.bench(flows, max_fpr=0.003, select=[], models="logistic")
    delivered = gpu_ids.export_model(run, data=flows).evaluate(fresh)
    assert run.recommendation.recall == pytest.approx(delivered["recall"], abs=0.02)
    assert run.recommendation.recall < run.summary.matched_recall[0] - 0.01


def tied_at_the_top(rows, seed):
    """Most attacks are alike. The rest lie among a few benign flows, where no tree can split."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(4, rows, p=[0.49, 0.01, 0.35, 0.15])
    centre = np.array([0, 50, -100, 50])[kind]
    return pd.DataFrame({"x": rng.normal(centre), "y": rng.normal(centre), "label": (kind > 1) * 1})


@pytest.mark.parametrize("backend", ["cpu", "sklearn"])
def test_a_forests_ties_are_broken_and_the_printed_export_works(cli, backend):
    tied_at_the_top(8000, 0).to_csv("tied.csv", index=False)
    options = "--select", "all", "--model", FOREST, "--max-fpr", "100/100,000", "--backend", backend
    shown = cli("bench", "tied.csv", *options, "--out", "run")[1]
    assert cli(*shlex.split(shown.splitlines()[-1])[1:])[0] == 0
    delivered = gpu_ids.load_model("lite.model").evaluate(tied_at_the_top(60_000, 1))
    assert delivered["recall"] > 0.68 and delivered["fpr"] < 0.001
    assert gpu_ids.load_run("run").recommendation.recall > 0.68


def test_fourteen_benign_flows_give_no_rate_and_no_interval_of_zero_width(cli):
    flows = planted(900, gap=9)
    flows.drop(flows.index[flows.label == "benign"][14:]).to_csv("few.csv", index=False)
    options = "--max-fpr", 0.02, "--select", "list:rate", "--model", FOREST, "--out", "run"
    shown = cli("bench", "few.csv", *options)[1]
    assert "in 14 benign flows, which are too few to give a rate" in " ".join(shown.split())
    assert gpu_ids.load_run("run").summary.matched_recall.isna().all()
    for text in (shown, Path("run/summary.md").read_text(), Path("run/report.html").read_text()):
        assert not re.search(r"± 0\.00\b|at 2\.00% FPR|([\d.]+) to \1\b", text)
    assert cli(*shlex.split(shown.splitlines()[-1])[1:])[0] == 0


def test_the_precision_is_that_of_flows_with_the_users_share_of_attacks():
    flows, run = study_of_scores(lambda y, full, noise: noise, 60_000, attack_share="1/100")
    weights = np.where(flows.label, 0.01 / flows.label.mean(), 0.99 / (1 - flows.label.mean()))
    (_, false), (_, true) = confusion_matrix(flows.label, flows.b > 0, sample_weight=weights)
    assert run.recommendation.precision == pytest.approx(true / (true + false), rel=0.001)
    assert f"about {run.recommendation.precision:.1%} of its alarms" in said(run)
    assert f"{round(1e5 * run.recommendation.fpr, -1):,.0f} false alarms in 100,000" in said(run)


@pytest.mark.parametrize("ratio", ["1/0", "5/2", "1/2/3", "a/b", "0.01"])
def test_a_ratio_that_is_no_rate_is_refused(ratio):
    with pytest.raises(gpu_ids.InputError, match="50/1000000"):
        gpu_ids.bench(planted(), max_fpr=ratio)


def test_a_recommended_feature_that_acts_like_a_clock_is_named_and_tested_without():
    flows = planted(3000, noise=1, gap=1.5).sort_values(
        "label", key=lambda label: label != "benign"
    )
    flows["q"] = np.arange(3000) + np.random.default_rng(0).normal(0, 30, 3000).round(2)
    run = gpu_ids.bench(
        flows, select="list:q,rate", models=FOREST, repeats=1, margin=0.05, fpr_margin=0.05
    )
    alone = gpu_ids.bench(flows, select="list:rate", models=FOREST, repeats=1).summary.iloc[1]
    advice = run.recommendation
    assert list(advice.suspects) == ["q"] and "but check q first" in said(run)
    assert advice.without_suspects.recall == pytest.approx(alone.attack_recall)
    assert "q (suspect)" in said(run) and f"miss {advice.without_suspects.misses:,.0f}" in said(run)


def test_a_run_stored_under_the_margins_alone_keeps_its_answer(tmp_path):
    stored = ROOT / "tests/stored/run-1-searched"
    run, before = gpu_ids.load_run(stored), json.loads((stored / "recommendation.json").read_text())
    assert run.search.verdict.tolist() == pd.read_csv(stored / "search.csv").verdict.tolist()
    assert run.recommendation.features == before["features"] == ["alarm"]
    assert "within the margins" in said(run) and "--margin 0.01" in command(run.facts)
    assert gpu_ids.export_model(run, data=with_lookalikes(4000)).features == ["alarm"]


def test_the_readmes_features_catch_the_web_attacks_of_another_file(shared):
    folder = shared / "data/cicids2017"
    run = gpu_ids.bench(folder / "all-days-12000.csv", models="random-forest", repeats=1)
    ours, everything = (
        gpu_ids.export_model(run, **chosen).evaluate(folder / "web-attacks.csv")["recall"]
        for chosen in ({}, {"select": "all", "model": "random-forest"})
    )
    assert len(run.recommendation.features) <= 18 and ours > everything - 0.05

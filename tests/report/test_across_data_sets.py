"""Selectors and models ranked like with like, the files that show them, and ``transfer``."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.metrics import recall_score
from sklearn.naive_bayes import GaussianNB

import gpu_ids
from gpu_ids.report.backend_results import split_by_backend
from gpu_ids.report.charts.sweeps import sweep_charts
from gpu_ids.report.render.paper import latex
from gpu_ids.report.view.ranking import diagram
from tests.helpers import planted

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
SELECT = ["Ours=chi2:k=1/2/3", "random:k=1/2", "anova:k=1/2", "correlation:k=5"]
MODELS = ["naive-bayes", "decision-tree"]


@pytest.fixture(scope="module")
def runs():
    options = {"select": SELECT, "models": MODELS, "folds": 2, "repeats": 1}
    return [
        gpu_ids.bench(planted(300, seed=seed, gap=1.5), name=f"Set v{seed}.final", **options)
        for seed in range(3)
    ]


def drawn(chart):
    figure = Figure()
    chart.draw(figure.add_axes((0, 0, 1, 1)))
    return figure


def test_selectors_are_ranked_at_equal_sizes_with_the_data_sets_as_blocks(runs):
    ranking = gpu_ids.rank(*runs, by="selector")
    table = ranking.table.set_index("selector")
    labels = {"Ours": "Ours (k = {})", "random": "random:k={}", "anova": "anova:k={}"}
    expected = [
        [
            run.summary.f1[run.summary.selection.isin(map(label.format, (1, 2)))].mean()
            for run in runs
        ]
        for label in labels.values()
    ]
    np.testing.assert_allclose(table.loc[list(labels), ranking.data_sets], expected)
    assert ranking.friedman_p == pytest.approx(
        stats.friedmanchisquare(*np.round(expected, 12)).pvalue
    )
    assert len(table) == 3 and table.index[-1] == "random" and "k = 1, 2)" in ranking.blocks
    assert ranking.left_out == [("correlation",)]
    texts = [text.get_text() for text in drawn(diagram(ranking, runs)).axes[0].texts]
    assert "Not shown: 1 of 4 selectors" in texts


def test_models_are_ranked_on_the_selections_that_both_have(runs):
    summary = runs[0].summary
    lacking = (summary.model == MODELS[0]) & (summary.selection == "random:k=1")
    cut = replace(runs[0], summary=summary[~lacking])
    table = gpu_ids.rank(cut, *runs[1:], by="model", metric="mcc").table.set_index("model")
    expected = summary[summary.selection != "random:k=1"].groupby("model").mcc.mean()
    assert table["Set v0.final"].to_dict() == pytest.approx(expected.to_dict())


def test_selectors_that_share_no_size_are_refused():
    options = {"select": ["chi2:k=1", "anova:k=2"], "models": "naive-bayes", "folds": 2}
    runs = [gpu_ids.bench(planted(seed=seed), **options) for seed in range(2)]
    with pytest.raises(gpu_ids.InputError, match="of one size"):
        gpu_ids.rank(*runs, by="selector")


def test_each_data_set_has_a_figure_with_a_panel_for_each_model(runs):
    charts = {chart.name: chart for chart in sweep_charts(split_by_backend(runs), "mcc")}
    for number, run in enumerate(runs, 1):
        _, *panels = drawn(charts[f"features-detection-{number}"]).axes
        assert [panel.get_title() for panel in panels] == ["Naive Bayes", "Decision tree"]
        ours = run.summary[run.summary.selection.str.startswith("Ours")]
        line = panels[0].lines[0]
        assert list(line.get_xdata()) == [1, 2, 3]
        assert list(line.get_ydata()) == list(ours.mcc[ours.model == "naive-bayes"])


def test_a_papers_tables_have_the_users_names_and_no_disturbed_time(runs, cli, tmp_path):
    for number, run in enumerate(runs):
        replace(run, summary=run.summary.assign(disturbed=1)).save(f"run{number}")
    cli("report", "run0", "run1", "run2", "--rank", "selector", "--out", "paper")
    assert len(pd.read_csv("paper/ranking.csv")) == 3
    tables = "".join(file.read_text() for file in (tmp_path / "paper/tables").iterdir())
    assert "& Set v0.final &" in tables and "Detection on Set v1.final," in tables
    assert not re.search(r"\?|cpu|run0|DataFrame", tables)
    changes = (tmp_path / "paper/tables/changes-1.tex").read_text()
    assert changes.count(" & - & ") == 16 and "disturbed are left out" in changes


def test_latex_spells_out_what_it_cannot_print():
    assert "alpha-Lasso -- Sarka U+4E2D -{}-select" in latex([], [], "α-Lasso – Šarka 中 --select")


def test_a_recommendation_shows_as_the_answer_in_a_notebook(runs):
    advice = runs[0].recommendation
    assert advice == runs[0].facts.recommendations[0]
    assert "Detects" in advice._repr_html_() and "<table" not in advice._repr_html_()


def test_the_total_of_the_progress_never_changes():
    calls = []
    gpu_ids.bench(planted(), models="decision-tree", progress=lambda *call: calls.append(call))
    done, totals, descriptions = zip(*calls, strict=True)
    assert set(totals) == {20} and list(done) == sorted(done)
    assert any(text.startswith("searching") for text in descriptions)


def test_transfer_gives_the_figures_of_scikit_learn_for_each_pair():
    sets = {
        name: planted(900, seed=seed, gap=gap).drop(columns="proto")
        for name, seed, gap in (("A", 0, 3), ("B", 1, 1))
    }
    options = {"select": "list:rate", "model": GaussianNB()}
    table = gpu_ids.transfer(sets, **options).table.set_index(["train", "test"])
    for train, test in ("AB", "BA"):
        # The study's default scaling is a signed logarithm, and then a linear map.
        X, Z = (
            np.sign(sets[n][["rate"]]) * np.log1p(sets[n][["rate"]].abs()) for n in (train, test)
        )
        predicted = GaussianNB().fit(X, sets[train].label != "benign").predict(Z)
        assert table.recall[train, test] == pytest.approx(
            recall_score(sets[test].label != "benign", predicted)
        )
    assert table.full_is_weak["A", "B"] and not table.full_is_weak["A", "A"]


def test_one_command_says_that_a_runs_list_fails_on_another_capture(cli, tmp_path):
    home = planted(6000, gap=8)
    home.to_csv("home.csv", index=False)
    moved = planted(3000, gap=8, seed=1)
    moved["rate"] = np.random.default_rng(0).normal(size=3000).round(4)
    moved.to_csv("away.csv", index=False)
    gpu_ids.bench("home.csv", select="list:rate", models="naive-bayes", margin=0.01, out="run")
    status, _, errors = cli("transfer", "away.csv", "--run", "run", "--out", "paper")
    assert status == 0, errors
    table = pd.read_csv("paper/transfer.csv").set_index("train")
    assert list(table.index) == ["home", "away"] and set(table.test) == {"away"}
    assert table.verdict["away"] == "worse" and table.recall_full["away"] > 0.99
    assert "home & away" in (tmp_path / "paper/tables/transfer.tex").read_text()

    (tmp_path / "home.csv").unlink()
    without_flows = gpu_ids.transfer("away.csv", run="run")
    assert list(without_flows.table.train) == ["away"] and "only its list" in without_flows.notes[0]

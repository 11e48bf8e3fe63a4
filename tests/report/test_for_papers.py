"""Method against method, the ranking across data sets, and the files that go into a paper."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import gpu_ids
from gpu_ids.judge import ranks
from gpu_ids.report.text.methods import paragraph
from gpu_ids.report.view.ranking import cliques
from gpu_ids.results.means import half_widths
from tests.helpers import ROOT, planted

pytestmark = pytest.mark.usefixtures("time_once")
SIGNAL, NOISE = "list:bytes,rate,proto", "list:noise0"


@pytest.fixture(scope="module")
def run():
    options = {"models": "naive-bayes", "against": SIGNAL, "repeats": 1}
    return gpu_ids.bench(planted(6000, gap=5), select=[NOISE, "info-gain:k=3"], **options)


def test_against_is_the_comparison_that_all_would_get(run):
    rows = run.summary.set_index("selection")
    assert rows.against_verdict.to_dict() == {
        "all": "as-good",
        NOISE: "worse",
        "info-gain:k=3": "as-good",
        SIGNAL: "baseline",
    }
    assert rows.against_delta_f1["info-gain:k=3"] == 0  # the very same features
    assert rows.against_delta_f1[NOISE] == pytest.approx(rows.f1[NOISE] - rows.f1[SIGNAL])
    assert rows.against_delta_f1_low["all"] == pytest.approx(-rows.delta_f1_high[SIGNAL])


def test_against_is_shown_and_a_spec_finds_its_selection(cli):
    options = "--select", "chi2:k=1/3", "--model", "knn", "--folds", 2, "--out", "run"
    status, said, _ = cli("bench", "flows.csv", *options, "--against", "chi2: k=3")
    assert status == 0 and "Against chi2:k=3" in said
    assert len(pd.read_csv("run/summary.csv")) == 3
    assert "Chi-squared (k~=~1)" in Path("run/tables/against.tex").read_text().replace("\xa0", "~")
    assert cli("bench", "flows.csv", "--against", "mine")[0] == 2


def test_the_tests_on_a_worked_example():
    # Ranks are 1, 2, 3 on three data sets and 2, 1, 3 on the fourth: their sums are 5, 7 and 12.
    scores = np.array([[0.9, 0.8, 0.7], [0.7, 0.6, 0.1], [0.5, 0.45, 0.2], [0.6, 0.61, 0.4]])
    assert ranks.ranks_of(scores).sum(axis=0).tolist() == [5, 7, 12]
    chi2 = 12 / (4 * 3 * 4) * (25 + 49 + 144) - 3 * 4 * 4
    assert ranks.friedman(scores) == pytest.approx((chi2, np.exp(-chi2 / 2)))
    assert ranks.signed_rank(scores[:, 0], scores[:, 2]) == 2 / 16
    assert ranks.signed_rank(scores[:, 0], scores[:, 1]) == 4 / 16
    assert ranks.holm(np.array([0.01, 0.04, 0.03, 0.5])) == pytest.approx([0.04, 0.09, 0.09, 0.5])
    # Demšar's example, with four methods on fourteen data sets.
    assert ranks.critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)


def with_scores(run, scores):
    """A run for each row, on flows of its own."""
    for i, row in enumerate(scores):
        files = [replace(run.facts.data.files[0], sha256=f"{i}", name=f"set{i}", parser="pyarrow")]
        facts = replace(run.facts, data=replace(run.facts.data, name=f"set{i}", files=files))
        yield replace(run, facts=facts, summary=run.summary.assign(f1=row))


def test_the_ranking_is_scipys(run):
    scores = np.random.default_rng(0).normal([0.9, 0.5, 0.7, 0.7], 0.02, (12, 4))
    scores[:, 3] = np.roll(scores[:, 2], 1)  # so that neither is ahead
    ranking = gpu_ids.rank(*with_scores(run, scores))
    assert ranking.table.selection[[0, 3]].tolist() == ["all", NOISE]
    assert ranking.table.mean_rank.tolist() == sorted(stats.rankdata(-scores, axis=1).mean(axis=0))
    assert ranking.friedman_p == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)
    assert ranking.pairs.p[3] == pytest.approx(stats.wilcoxon(*scores.T[2:]).pvalue)
    assert ranking.table.beats.tolist() == [3, 1, 1, 0] and cliques(ranking) == [(1, 2)]
    assert "ahead of 3" in ranking.conclusion


def test_too_few_data_sets_conclude_nothing_and_the_same_flows_count_once(run):
    needed = ranks.data_sets_needed(4)
    scores = np.random.default_rng(0).normal([0.9, 0.5, 0.7, 0.6], 0.01, (needed, 4))
    enough = list(with_scores(run, scores))
    assert gpu_ids.rank(*enough).pairs.differs.all()
    fewer = gpu_ids.rank(*enough[1:], *enough[1:])
    assert "too few to conclude" in fewer.conclusion and not fewer.pairs.differs.any()
    with pytest.raises(gpu_ids.InputError, match="same flows"):
        gpu_ids.rank(run, run)


def test_the_tutorial_ranks_a_selector_of_your_own(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/write-a-paper.md").read_text(), re.S)
    files = re.findall(r'"([^"]+\.(?:csv|txt))"', code)
    for seed, name in enumerate(files):
        planted(150, noise=20, seed=seed, gap=1.5).to_csv(name, index=False)
    exec(code.replace("repeats=1", "repeats=1, folds=2"), {})
    assert "too few to conclude" in capsys.readouterr().out
    ranking = pd.read_csv("paper/ranking.csv")
    assert list(ranking)[:2] == ["selector", "mean_rank"] and list(ranking)[-4] == "NSL-KDD"
    assert ranking.mean_rank.sum() == pytest.approx(10) and "Ours" in set(ranking.selector)
    assert not any(name in Path("paper/summary.md").read_text() for name in files)
    assert Path("paper/figures/critical-difference.pdf").exists()
    assert "like for like" not in Path("paper/report.html").read_text()
    assert Path("paper/methods.md").read_text().count("2-fold cross-validation") == 4


@pytest.mark.usefixtures("no_charts")
def test_a_table_has_readable_names_intervals_and_the_best_in_bold(run, tmp_path):
    run.save(tmp_path)
    lines = (tmp_path / "tables/detection.tex").read_text().splitlines()
    assert "Model & Selection & Features & Accuracy & Precision & Recall & F1 & FPR \\\\" in lines
    fits = run.results[run.results.selection == NOISE].accuracy * 100
    half = stats.t.ppf(0.975, 4) * np.sqrt((1 / 5 + 1 / 4) * fits.var())
    half = max(half, 100 * stats.beta.ppf(0.975, 1, run.facts.data.rows))  # Clopper and Pearson's
    (worst,) = (line for line in lines if "Fixed list (noise0)" in line)
    assert f"& {fits.mean():.2f} $\\pm$ {half:.2f} &" in worst
    assert f"\\textbf{{{100 * run.summary.f1.max():.2f} " in "".join(lines)
    assert "Naive Bayes & All features" in "".join(lines)


def test_on_one_split_the_interval_counts_the_test_rows():
    run = gpu_ids.bench(planted(gap=1), test=planted(gap=1, seed=1), select=[], models="knn")
    accuracy = run.summary.accuracy[0]
    binomial = 1.96 * np.sqrt(accuracy * (1 - accuracy) / 600)
    assert half_widths(run.facts, run.results, None)["accuracy"] == pytest.approx(binomial, 0.15)


def test_the_methods_paragraph_says_what_was_done():
    options = {"holdout": 0.25, "repeats": 2, "balance_by": "smote", "seed": 9, "sample": 400}
    select = {"Mine": "chi2:k=4+wrapper:k=1"}
    said = paragraph(gpu_ids.bench(planted(), select=select, models="knn:k=3", **options))
    for fact in (
        "400 flows, a stratified sample of 600",
        "on a stratified 25% of the flows",
        "2 times with different seeds (base seed 9)",
        "SMOTE (5 neighbours",
        "Mine, which is chi-squared (k = 4), then wrapper (k = 1, folds = 5) around naive Bayes",
        "KNN (k = 3), run by Numba",
    ):
        assert fact in said
    assert "\n" not in said and "benign flows alone" not in said


def test_the_citation_names_no_person():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert {"cff-version", "message", "title"} <= citation.keys()
    assert all(list(author) == ["name"] for author in citation["authors"])

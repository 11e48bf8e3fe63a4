"""Any mix of options gives a folder that opens again and exports, with one set of figures."""

import html
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from tests.helpers import planted

CHOICES = [
    ["", "--folds 3", "--holdout 0.4", "--test test.csv", "--split time", "--split attack"],
    ["", "--max-fpr 0.02", "--max-fpr 1/100000", "--margin 0.03", "--fpr-margin 0.02"],
    ["", "", "--multiclass", "--balance", "--balance-by weights", "--benign-only"],
    ["", "", "--select chi2:k=1/3", "--select pca:k=2 --select forest:k=9", "--select auto"],
    ["", "", "--against stepwise:k=2", "--against stepwise:k=3+chi2:k=1", "--against all"],
    ["--model kmeans:clusters=8", "--model knn", "--model knn --model som:grid=3x3"],
    ["", "--model random-forest:trees=9"],
    ["--repeats 1", "--repeats 2", "--repeats 2 --draws 1 --attack-share 0.01"],
]


@pytest.mark.parametrize("seed", range(14))
def test_a_mix_of_options(cli, seed):
    rng = np.random.default_rng(seed)
    options = [rng.choice(each) for each in CHOICES]
    if "--benign-only" in options:  # a forest cannot learn from benign rows alone
        options[6] = ""
    times = pd.date_range("2024-01-01", periods=2400, freq="s").astype(str)
    planted(2400, noise=1, gap=rng.choice([2.5, 6])).assign(Timestamp=times).to_csv(
        "train.csv", index=False
    )
    planted(1500, noise=1, gap=5, seed=1).to_csv("test.csv", index=False)
    status, shown, errors = cli("bench", "train.csv", *" ".join(options).split(), "--out", "run")
    assert status == 0, errors

    run = gpu_ids.load_run("run")
    if run.recommendation.model:
        status, _, errors = cli(*shlex.split(shown.splitlines()[-1])[1:])
        assert status == 0, errors
        assert sorted(gpu_ids.load_model("lite.model").features) == sorted(
            run.recommendation.features
        )

    page = html.unescape(re.sub("</span><small>", " (", Path("run/report.html").read_text()))
    texts = [
        shown,
        page,
        *(Path("run", name).read_text() for name in ("summary.md", "summary.tex")),
    ]
    for row in (
        run.summary[run.summary.selection != "all"]
        .dropna(subset="delta_matched_recall")
        .itertuples()
    ):
        change = (
            re.escape(f"{100 * row.delta_matched_recall:+z.1f}") + r" \(([-+\d.]+) to ([-+\d.]+)"
        )
        expected = 100 * np.array([row.delta_matched_recall_low, row.delta_matched_recall_high])
        for text in texts:
            written = np.array(re.findall(change, text), float).reshape(-1, 2)
            assert (abs(written - expected).max(axis=1) <= 0.5).any(), (row.selection, text)

"""Degenerate tables end in a result or a refusal: never a crash, a failed cell or a warning."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

import gpu_ids
from gpu_ids.report.render.terminal import show_audit, show_run

COLUMNS = {
    "constant": lambda rng, n: np.full(n, 3.0),
    "empty": lambda rng, n: np.full(n, np.nan),
    "nearly empty": lambda rng, n: np.where(rng.random(n) < 0.05, rng.random(n), np.nan),
    "flag": lambda rng, n: rng.random(n) < 0.1,
    "noise": lambda rng, n: rng.normal(size=n),
    "huge": lambda rng, n: rng.choice([0, 1e300, -1e300, np.inf], n),
    "word": lambda rng, n: rng.choice(["a", "b", None], n),
}
SPLITS = [{"folds": 2}, {"holdout": 0.3}, {"split": "attack"}, {"split": "time"}, {"test": True}]


def table(kinds, n, attacks, rng):
    labels = np.where(rng.random(n) < attacks, rng.choice(["dos", "scan"], n), "benign")
    columns = {f"{kind} {j}": COLUMNS[kind](rng, n) for j, kind in enumerate(kinds)}
    return pd.DataFrame(columns | {"ts": rng.integers(9, size=n), "label": labels})


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.usefixtures("time_once")
def test_a_study_and_an_audit():
    ran = []
    study_and_audit(ran)
    assert len(ran) >= 10 and len({*map(str, ran)}) >= 4, "too many tables were refused"


@settings(max_examples=60)
@given(
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=13),
    n=st.sampled_from([2, 5, 30, 200]),
    attacks=st.sampled_from([0.03, 0.5, 0.97]),
    split=st.sampled_from(SPLITS),
    multiclass=st.booleans(),
)
def study_and_audit(ran, kinds, n, attacks, split, multiclass):
    rng, screen = np.random.default_rng(n), Console(file=io.StringIO())
    flows, other = (table(kinds, n, attacks, rng) for _ in range(2))
    options = split | {"test": other} if "test" in split else split
    select = ["forest:k=2,trees=3", "mutual-info:k=1", "correlation:k=2", "random:k=2"]
    models = ["random-forest:trees=3", "knn", "kmeans", "som:epochs=2", "naive-bayes"]
    try:
        audit = gpu_ids.audit_flows(flows, test=options.get("test")).to_dict()
        show_audit(json.loads(json.dumps(audit, allow_nan=False)), screen)
        run = gpu_ids.bench(
            flows, select=select, models=models, repeats=1, multiclass=multiclass, **options
        )
    except gpu_ids.InputError:
        return
    show_run(run, screen)
    assert "failed" not in set(run.results.status), run.results.reason.unique()
    done = run.results[run.results.status == "ok"]
    assert (done[["tp", "fp", "tn", "fn"]].sum(axis=1) == done.n_test).all()
    ran += [split] if len(done) else []

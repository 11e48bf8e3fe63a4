"""A user's own models, selectors and transformers."""

import json
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import gpu_ids
from gpu_ids import InputError
from gpu_ids.candidates import MODEL, candidates_of
from tests.helpers import detection, planted, python, start

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
SEEN = []
PAPER = """
import pathlib
import numpy as np
from sklearn.base import BaseEstimator
pathlib.Path("imported").touch()
class Gap(BaseEstimator):
    def __init__(self, k=1):
        self.k = k
    def fit(self, X, y):
        self.best_ = np.argsort(-abs(X[y == 0].mean(0) - X[y > 0].mean(0)) / X.std(0))[: self.k]
        return self
    def transform(self, X):
        return X[:, self.best_]
"""


class Witness(ClassifierMixin, BaseEstimator):
    """It has only ``predict``."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        SEEN.append((X, self.random_state))
        self.tree_ = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        return self

    def predict(self, X):
        return self.tree_.predict(X)


class LastColumn(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def transform(self, X):
        return X[:, -1:]


def by_hand(train, test):
    """Signed log, then min-max by the training rows."""
    logs = [
        np.sign(n := part.select_dtypes("number")) * np.log1p(n.abs()) for part in (train, test)
    ]
    low, high = logs[0].min(), logs[0].max()
    return [((part - low) / (high - low)).to_numpy(np.float32) for part in logs]


@pytest.mark.parametrize(
    "model", [LogisticRegression(), LinearSVC(), make_pipeline(StandardScaler(), LinearSVC())]
)
def test_the_figures_are_those_of_scikit_learn_by_hand(model):
    train, test = (planted(n, gap=1, seed=n).drop(columns="proto") for n in (600, 300))
    run = gpu_ids.bench(train, test=test, select=PCA(3), models=model, repeats=1)
    assert not hasattr(model, "classes_") and set(run.results.status) == {"ok"}
    (X, new), y, truth = by_hand(train, test), train.label != "benign", test.label != "benign"
    for row, steps in zip(run.results.itertuples(), ([], [PCA(3)]), strict=True):
        theirs = make_pipeline(*steps, clone(model)).fit(X, y)
        counts = confusion_matrix(truth, theirs.predict(new)).ravel().tolist()
        assert [row.tn, row.fp, row.fn, row.tp] == counts
        area = roc_auc_score(truth, theirs.decision_function(new))
        assert row.roc_auc == pytest.approx(area, abs=1e-3)
    assert run.summary.n_features.tolist() == [7, 7] and run.recommendation.selection == "all"
    assert "still needs every input column" in run.info["notes"][0]


def test_it_is_seeded_and_sees_only_training_rows_scaled_or_as_codes():
    flows = planted(400)
    for model, width in ((Witness(7), 10), (gpu_ids.WithCodes(Witness(7)), 8)):
        SEEN.clear()
        run = gpu_ids.bench(flows, select=[], models={"mine": model}, folds=2)
        fits = [(X, seed) for X, seed in SEEN if len(X) > 100]
        assert len({seed for _, seed in fits} - {7}) == 2
        assert {X.shape for X, _ in fits} == {(n, width) for n in run.results.n_train}
        X = fits[0][0]
        assert (X.min(), X.max()) == (0, 1) if width == 10 else set(X[:, -1]) == {0, 1, 2}
        assert run.summary.recall[0] > 0.9 and run.summary.model[0] == "mine"


def test_a_selectors_choice_maps_back_to_the_files_columns():
    select = {
        "best": SelectKBest(k=3),
        "scaled first": make_pipeline(StandardScaler(), SelectKBest(k=3)),
        "only transform": LastColumn(),
        "chain": "list:bytes,noise0,noise1+sklearn.feature_selection.SelectKBest:k=1",
    }
    run = gpu_ids.bench(planted(), select=select, models="knn", folds=2)
    kept = run.results.groupby("selection").features.agg(set).to_dict()
    assert kept["best"] == kept["scaled first"] == {"bytes;rate;proto"}
    assert (kept["only transform"], kept["chain"]) == ({"proto"}, {"bytes"})


@pytest.mark.parametrize("spec", ["wrapper:k=2", "auto"])
def test_a_search_takes_an_estimator_and_nested_options(spec):
    flows, tree = planted(900, gap=5).drop(columns="proto"), DecisionTreeClassifier(max_depth=2)
    selector = gpu_ids.make_selector(spec, estimator=tree)
    nested = f"{spec}{',' if ':' in spec else ':'}model=(random-forest:trees=3,depth=4)"
    inner = gpu_ids.make_selector(nested).estimator
    assert (inner.trees, inner.depth) == (3, 4)
    assert selector.get_params()["estimator__max_depth"] == 2
    run = gpu_ids.bench(flows, select=[selector, nested], models="knn", folds=2)
    for features in run.results.features[run.results.selection != "all"]:
        assert {"bytes", "rate"} & set(features.split(";")) and features.count(";") < 6


def test_labels_and_values_of_import_paths():
    given = [
        XGBClassifier(n_estimators=3),
        "gpu_ids.WithCodes:estimator=(sklearn.tree.DecisionTreeClassifier:max_depth=3)",
    ]
    boosted, coded = candidates_of(given, MODEL).values()
    assert boosted.label == "XGBClassifier(n_estimators=3)"
    assert coded.example().estimator.estimator.max_depth == 3 and not coded.example().uses_distances
    spec = "sklearn.feature_selection.SelectKBest:k=2,score_func=(sklearn.feature_selection.chi2)"
    assert gpu_ids.make_selector(spec).estimator.score_func is chi2


def test_a_multi_class_model_and_one_that_fails():
    models = [ExtraTreesClassifier(5), ExtraTreesClassifier(5, max_depth=-1), Witness()]
    run = gpu_ids.bench(planted(), select=[], models=models, folds=2, multiclass=True)
    assert run.results.status.tolist() == ["ok", "failed", "ok"] * 2
    assert "max_depth" in run.results.reason[1] and run.summary.attack_recall[0] > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ExtraTreesClassifier}, "is a class"),
        ({"models": LinearRegression()}, "Give a classifier"),
        ({"models": [PCA()]}, "not a model"),
        ({"models": [3]}, "not a model"),
        ({"select": LinearSVC()}, "not a selector"),
        ({"select": {"all": PCA()}}, "baseline's"),
        ({"models": "no_such_package.Model"}, "cannot be imported"),
        ({"models": "sklearn.svm.LinearSVD"}, "Did you mean 'LinearSV"),
        ({"models": "sklearn.svm.LinearSVC:depth=3"}, "depth"),
        ({"models": "os.system:command=ls"}, "not an estimator"),
        ({"models": Witness(threading.Lock())}, "cannot be cloned"),
    ],
)
def test_what_cannot_run_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        gpu_ids.bench(planted(), **options)


def test_an_import_path_runs_in_the_second_process_and_is_never_imported_again(tmp_path):
    def command(*arguments):
        process = start(*arguments, cwd=tmp_path)
        said = "".join(process.communicate(timeout=200))
        return process.returncode, " ".join(said.split())

    planted().to_csv(tmp_path / "flows.csv", index=False)
    (tmp_path / "my_paper.py").write_text(PAPER)
    (tmp_path / "study.toml").write_text(
        'select = ["my_paper.Gap:k=1/2"]\nfolds = 2\n[models]\nours = "knn"\n'
        'trees = "sklearn.ensemble.ExtraTreesClassifier:n_estimators=5"'
    )
    status, said = command("bench", "flows.csv", "--config", "study.toml", "--out", "run")
    assert status == 0, said
    results = gpu_ids.load_run(tmp_path / "run").results
    assert set(results.features[results.selection == "my_paper.Gap:k=2"]) == {"bytes;rate"}
    (tmp_path / "imported").unlink()
    export = "export", "run", "--out", "lite", "--select"
    assert command("report", "run")[0] == 0
    status, said = command(*export, "all", "--model", "trees")
    assert status == 2 and "cannot be exported" in said
    assert (
        command(*export, "my_paper.Gap:k=2", "--model", "ours", "--include-training-rows")[0] == 0
    )
    assert not (tmp_path / "imported").exists()


def test_a_doctored_folder_imports_nothing(cli, monkeypatch):
    Path("my_paper.py").write_text(PAPER)
    monkeypatch.syspath_prepend(".")
    assert cli("bench", "flows.csv", "--select", "all", "--model", "knn", "--out", "run")[0] == 0
    info = json.loads(Path("run/run.json").read_text())
    info["models"]["knn"]["spec"] = "my_paper.Gap"
    Path("run/run.json").write_text(json.dumps(info))
    assert (
        cli(
            "export",
            "run",
            "--select",
            "all",
            "--model",
            "knn",
            "--include-training-rows",
            "--out",
            "lite",
        )[0]
        == 2
    )
    info["study"]["select"] = ["all", "wrapper:model=my_paper.Gap"]
    as_of_old = {
        k: v for k, v in info.items() if k not in ("models", "selections", "recommendations")
    }
    Path("run/run.json").write_text(json.dumps(as_of_old))
    assert cli("report", "run")[0] == 2
    assert not Path("imported").exists() and "my_paper" not in sys.modules


NOTEBOOK = """
import sys
import gpu_ids, gpu_ids.report.render.page
from sklearn.base import BaseEstimator
from tests.helpers import detection, planted
gpu_ids.report.charts.canvas._render = lambda chart, folder: ""
exec('''
class Mean(BaseEstimator):
    def __init__(self, rule):
        self.rule = rule
    def fit(self, X, y):
        self.middle_ = X[:, 5].mean()
        return self
    def predict(self, X):
        return self.rule(X[:, 5], self.middle_ * %s)
''' % sys.argv[2])
def stop(done, total, doing):
    if done == 1:
        raise KeyboardInterrupt
options = {"select": [], "models": Mean(lambda values, middle: values > middle), "folds": 2}
if __name__ == "__main__":
    if sys.argv[1] == "begin":
        gpu_ids.bench(planted(), out="run", isolate=True, progress=stop, **options)
    runs = [gpu_ids.bench(planted(), out="run", isolate=True, resume=True, **options)]
    runs += [gpu_ids.bench(planted(), scheduler=s, **options) for s in (None, "local")]
    assert all(detection(run).equals(detection(runs[0])) for run in runs)
    print(runs[0].summary.recall[0])
"""


def test_a_class_from_a_notebook_runs_anywhere_and_resumes_only_unchanged(tmp_path):
    python("-c", NOTEBOOK, "begin", 1, cwd=tmp_path)
    assert len(pd.read_csv(tmp_path / "run/results.csv")) == 1
    assert "other parameters or code" in python("-c", NOTEBOOK, "end", 2, cwd=tmp_path).stderr
    ended = python("-c", NOTEBOOK, "end", 1, cwd=tmp_path)
    assert ended.returncode == 0 and float(ended.stdout) > 0.9, ended.stderr


def test_a_label_is_only_text(tmp_path, monkeypatch):
    monkeypatch.undo()
    label = "=../<b>x</b>"
    options = {"select": {"$a_b$": SelectKBest(k=2)}, "models": {label: Witness()}, "folds": 2}
    run = gpu_ids.bench(planted(), out=tmp_path / "run", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert "<b>x" not in (run.folder / "report.html").read_text() + run._repr_html_()
    assert "gpu-ids export" not in (run.folder / "report.html").read_text()
    pd.testing.assert_frame_equal(
        detection(gpu_ids.load_run(run.folder)), detection(run), check_dtype=False
    )

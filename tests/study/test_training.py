"""The other ways to train: on benign rows alone, on evened classes, and on families."""

import json

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from scipy.spatial.distance import cdist
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import MinMaxScaler

import gpu_ids
from gpu_ids.pipeline.balancing import oversampled
from gpu_ids.pipeline.cleaning import clean
from gpu_ids.study_options import BENIGN_MODELS
from tests.helpers import planted

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
ONCE = {"select": [], "repeats": 1, "backends": "cpu"}
COUNTS = ["tp", "fp", "tn", "fn"]


def test_benign_only_on_nsl_kdd_ranks_the_attacks(nsl_kdd):
    run = gpu_ids.bench(nsl_kdd[0], test=nsl_kdd[1], benign_only=True, **ONCE)
    assert run.summary.model.tolist() == list(BENIGN_MODELS)
    assert (run.summary.roc_auc >= 0.93).all()
    assert (run.results.n_train == (nsl_kdd[0].y == 0).sum()).all()


def test_the_attacks_in_training_change_nothing_and_the_budget_holds():
    train, test = planted(9000, gap=6), planted(9000, gap=6, seed=1)
    runs = [
        gpu_ids.bench(flows, test=test, benign_only=True, max_fpr=0.02, **ONCE).results
        for flows in (train, train[train.label == "benign"])
    ]
    pd.testing.assert_frame_equal(*(run[[*COUNTS, "roc_auc"]] for run in runs))
    assert runs[0].fpr.between(0.004, 0.02).all() and (runs[0].roc_auc > 0.93).all()


@pytest.mark.parametrize("backend", ["sklearn", "cpu"])
@pytest.mark.parametrize("name", ["kmeans", "som", "knn"])
def test_a_score_is_the_distance_beside_the_boundary(name, backend):
    X, new = np.random.default_rng(0).random((2, 900, 4), np.float32)
    model = gpu_ids.make_model(name, backend=backend)
    model.fit_benign(X, np.arange(900), 2, np.zeros(4, bool), 0.05)
    if name == "knn":
        rows = model.index_._fit_X if backend == "sklearn" else model.rows_
        distances = np.sort(cdist(new, rows))[:, :5].mean(axis=1)
    else:
        distances = cdist(new, model.cluster_centers_).min(axis=1)
    expected = distances / (distances + model.boundary_)
    np.testing.assert_allclose(model.predict_prepared(new)[:, 1], expected, atol=1e-5)


def test_a_column_that_benign_flows_never_change_still_shows_an_attack():
    train, test = planted(attacks=0).assign(bad=0), planted(gap=0, seed=1).assign(proto="tcp")
    test["bad"] = 50 * (test.label != "benign")
    run = gpu_ids.bench(train, test=test, benign_only=True, models="kmeans", **ONCE)
    assert run.summary.attack_recall[0] == 1


@pytest.mark.parametrize("model", BENIGN_MODELS)
def test_a_benign_only_model_exports_as_it_was_measured(model, tmp_path):
    train, test = planted(1500, attacks=0), planted(seed=1)
    run = gpu_ids.bench(train, test=test, benign_only=True, models=model, **ONCE)
    options = {"select": "all", "model": model, "data": train}
    gpu_ids.export_model(run, **options, out=tmp_path / "m", include_training_rows=True)
    figures = gpu_ids.load_model(tmp_path / "m").evaluate(test)
    assert [figures[name] for name in COUNTS] == run.results.loc[0, COUNTS].tolist()
    assert gpu_ids.export_model(run, **options, max_fpr=0.2).evaluate(test)["fpr"] > 0.1
    with pytest.raises(gpu_ids.InputError, match="cannot be seen"):
        gpu_ids.export_model(run, **options, max_fpr=0.001)


def test_a_file_without_attacks_trains_and_a_selector_that_needs_them_says_so(cli):
    planted(1500, attacks=0).to_csv("benign.csv", index=False)
    status, _, errors = cli("bench", "benign.csv", "--test", "flows.csv")
    assert status == 2 and "use --benign-only" in errors
    options = "--benign-only", "--model", "som", "--repeats", 2
    assert cli("bench", "benign.csv", *options)[0] == 2
    status, said, errors = cli("bench", "benign.csv", "--test", "flows.csv", *options)
    assert status == 0 and "forest:k=10: it needs attacks" in errors
    assert "uncorrelated" in said and "set on training rows" in said


def test_the_past_may_lack_attacks():
    flows = pd.concat([planted(1400, attacks=0), planted(600, seed=1)], ignore_index=True)
    flows["Timestamp"] = pd.date_range("2024-01-01", periods=2000, freq="s").astype(str)
    run = gpu_ids.bench(flows, split="time", benign_only=True, models="knn", **ONCE)
    assert run.results.n_train[0] == 1400 and run.summary.roc_auc[0] > 0.9


def test_an_outlier_detector_of_your_own_learns_from_the_benign_rows():
    model = LocalOutlierFactor(novelty=True)
    run = gpu_ids.bench(planted(2000, gap=6), models=model, benign_only=True, folds=2, **ONCE)
    assert run.summary.roc_auc[0] > 0.9 and run.summary.fpr[0] < 0.03


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"models": "logistic"}, "needs attacks"), ({"balance_by": "smote"}, "learns no attack")],
)
def test_what_cannot_be_benign_only_is_refused(options, cause):
    with pytest.raises(gpu_ids.InputError, match=cause):
        gpu_ids.bench(planted(), benign_only=True, **options)


def test_smote_makes_imbalanced_learns_rows():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 600, p=[0.6, 0.3, 0.1])
    raw = np.asfortranarray(rng.normal(size=(600, 3)) * [1, 100, 0.01])
    columns = clean(raw.copy("F"), [False] * 3).columns
    made, labels = oversampled(raw, y, columns, "minmax", 7)
    scaler = MinMaxScaler().fit(raw)
    expected = SMOTE(random_state=7).fit_resample(scaler.transform(raw), y)
    np.testing.assert_allclose(scaler.transform(made), expected[0], atol=1e-6)
    assert (labels == expected[1]).all()


def test_smote_invents_no_category_and_keeps_a_shared_value_exact():
    y = np.arange(300) % 10 // 9
    raw = np.asfortranarray(
        [np.arange(300) % 3 * 2 + 1, np.where(y, 1032, np.arange(300))], float
    ).T
    made, _ = oversampled(raw, y, clean(raw.copy("F"), [True, False]).columns, "log", 0)
    assert set(made[300:, 0]) == {1, 3, 5} and set(made[300:, 1]) == {1032}


@pytest.mark.parametrize("by", ["under", "weights", "smote"])
def test_balancing_finds_more_of_a_rare_attack_and_exports(by):
    train, test = planted(3000, gap=1, attacks=0.05), planted(1000, gap=1, seed=1)
    models = ["logistic", "knn", "random-forest:trees=9,depth=4"]
    plain, run = (
        gpu_ids.bench(train, test=test, models=models, balance_by=each, **ONCE)
        for each in (None, by)
    )
    assert (run.results.recall > plain.results.recall + 0.1).all()
    assert (run.results.n_test == 1000).all()
    figures = gpu_ids.export_model(run, select="all", model="knn", data=train).evaluate(test)
    assert [figures[name] for name in COUNTS] == run.results.loc[1, COUNTS].tolist()


@pytest.mark.parametrize("by", ["weights", "smote"])
def test_a_class_of_one_row_claims_no_benign_flows(by):
    flows = planted(1000)
    flows.loc[flows.index[flows.label == "benign"][:2], "label"] = "worm"
    options = {"models": ["logistic", "knn", "kmeans"], "folds": 2, "multiclass": True}
    run = gpu_ids.bench(flows, balance_by=by, **options, **ONCE)
    assert (run.results.status == "ok").all() and (run.summary.fpr < 0.15).all()


def test_with_shuffled_labels_no_way_of_training_beats_chance():
    flows = planted(1200, noise=20, attacks=0.2)
    flows["label"] = np.random.default_rng(1).permutation(flows.label)
    flows = pd.concat([flows] * 2)
    ways = {"balance_by": "smote"}, {"balance_by": "weights"}, {"benign_only": True}
    for way in ways:
        models = None if "benign_only" in way else ["knn", "extra-trees:trees=10"]
        run = gpu_ids.bench(flows, select="anova:k=4", models=models, folds=3, repeats=1, **way)
        assert (run.results.status == "ok").all() and run.summary.roc_auc.max() < 0.57


def test_nsl_kdd_has_five_families(nsl_kdd):
    train, test = nsl_kdd
    run = gpu_ids.bench(train, test=test, classes="family", models="random-forest:trees=5", **ONCE)
    assert run.details["classes"] == ["normal", "DoS", "Probe", "R2L", "U2R"]
    tested = np.sum(run.details["models"][0]["confusion"], axis=1)
    assert tested.tolist() == [9711, 7460, 2421, 2885, 67]
    families = run.per_class[run.per_class.level == "family"].set_index("class")
    assert families.class_recall["DoS"] > 0.7 and "neptune" in set(run.per_class["class"])


def four_attacks():
    flows = planted(gap=6)
    flows["label"] += np.where(flows.label == "benign", "", np.where(flows.noise0 > 0, "-a", "-b"))
    return flows


MAPS = {
    "plain.csv": "dos-a,Up\nscan-a,Up\ndos-b,Down\nscan-b,Down\n",
    "saved.csv": "\ufeffMy classes;\n\nLabel;Class\nBENIGN;Benign\n*-A; Up\n*-b;Down\nscan-a;up\n",
    "spaces.txt": "dos-a Up\nscan-a Up\ndos-b Down\nscan-b Down",
    "lists.json": json.dumps({"Up": ["dos-a", "scan-a"], "Down": ["*-b"]}),
    "map.toml": 'dos-a = "Up"\nscan-a = "Up"\n"*" = "Down"\nbenign = "benign"',
}


@pytest.mark.parametrize("name", MAPS)
def test_a_map_of_your_own_is_stored_with_the_run(name, tmp_path):
    (file := tmp_path / name).write_text(MAPS[name], "utf-8")
    flows, model = four_attacks(), "decision-tree:depth=3"
    run = gpu_ids.bench(flows, classes=file, models=model, folds=2, out=tmp_path / "run", **ONCE)
    assert run.details["classes"] == ["benign", "Down", "Up"] and run.summary.accuracy[0] > 0.97
    file.unlink()
    lite = gpu_ids.export_model(tmp_path / "run", select="all", model=model, data=flows)
    assert set(lite.score(flows)["class"]) == {"benign", "Down", "Up"}


@pytest.mark.parametrize(
    ("classes", "cause"),
    [
        ("famly", "Did you mean 'family'"),
        ({"neptune": "DoS"}, "names none of the attacks"),
        ({"dos-a": "normal"}, "--benign"),
        ({"Up": ["dos-a"], "Down": ["DOS-A"]}, "both Up and Down"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(classes, cause):
    with pytest.raises(gpu_ids.InputError, match=cause):
        gpu_ids.bench(four_attacks(), classes=classes)

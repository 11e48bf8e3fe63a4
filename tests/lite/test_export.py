"""The lite model: what is saved is what was measured, and a bad file is refused."""

import io
import json
import pickle
import shutil
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpu_ids
from gpu_ids.candidates import Candidate
from gpu_ids.datasets.synthetic import write_flows
from gpu_ids.judge.threshold import threshold_for
from gpu_ids.lite.format.file import read_model
from gpu_ids.lite.serve.model import LiteModel
from gpu_ids.models import MODELS
from gpu_ids.pipeline.shares import default_to_benign
from tests.helpers import ROOT, planted

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
STORED = ROOT / "tests/stored"
QUICK = {
    "stacking": "stacking:folds=2",
    "random-forest": "random-forest:trees=5",
    "mlp": "mlp:epochs=9",
    "extra-trees": "extra-trees:trees=5",
    "isolation-forest": "isolation-forest:trees=5",
    "xgboost": "xgboost:trees=3",
}
ALLOW_ROWS = "--include-training-rows"
FOREST = {"select": "info-gain:k=3", "model": "random-forest:trees=9"}


def exported(flows, max_fpr=None, model=FOREST["model"], select=FOREST["select"], **options):
    run = gpu_ids.bench(
        flows, select=select, models=model, backends="cpu", **{"folds": 2} | options
    )
    return gpu_ids.export_model(
        run, select=select, model=model, data=flows, max_fpr=max_fpr, backend="cpu"
    )


def new_flows():
    flows = planted(200, gap=1.5, seed=1)
    flows.loc[::7, "rate"], flows.loc[::11, "proto"], flows.loc[5, "proto"] = np.nan, "gre", None
    return flows


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    return exported(planted()).save(tmp_path_factory.mktemp("lite") / "model").read_bytes()


@pytest.mark.parametrize("multiclass", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_file_scores_as_the_model_that_the_study_measured(
    name, multiclass, tmp_path, monkeypatch
):
    spec, train, test, answers = QUICK.get(name, name), planted(400, gap=1.5), new_flows(), []
    train.loc[::9, "bytes"] = np.nan
    make = Candidate.build

    def spying(candidate, backend, seed):
        model = make(candidate, backend, seed)
        if candidate.role != "model":
            return model
        predict = model.predict_prepared
        model.predict_prepared = lambda X: answers.append(predict(X)) or answers[-1]
        return model

    with monkeypatch.context() as patch:
        patch.setattr(Candidate, "build", spying)
        patch.setattr("gpu_ids.study.units.latency_and_size", lambda *_: {})
        options = {"models": spec, "backends": "cpu", "repeats": 1, "multiclass": multiclass}
        run = gpu_ids.bench(train, test=test, select="chi2:k=4", **options)
    default_to_benign(in_memory := answers[-1])

    gpu_ids.export_model(
        run,
        select="chi2:k=4",
        model=spec,
        data=train,
        out=tmp_path / "m",
        backend="cpu",
        include_training_rows=True,
    )
    test.to_csv(tmp_path / "new.csv", index=False)
    model = gpu_ids.load_model(tmp_path / "m")
    assert model.score(tmp_path / "new.csv").score.tolist() == (1 - in_memory[:, 0]).tolist()
    unpickled = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(unpickled.score(test), model.score(test), check_exact=True)
    assert unpickled.about == model.about
    figures, row = model.evaluate(test), run.results.iloc[1]
    assert [figures[count] for count in ("tp", "fp", "tn", "fn")] == [
        row.tp,
        row.fp,
        row.tn,
        row.fn,
    ]


@pytest.mark.parametrize(
    "file", sorted(STORED.glob("models-*/*.model")), ids=lambda f: f"{f.parent.name}/{f.stem}"
)
def test_a_model_of_each_format_version_still_gives_its_scores(file):
    expected = pd.read_csv(file.with_name("scores.csv"))
    scores = gpu_ids.load_model(file).score(STORED / "models-1/flows.csv").score
    np.testing.assert_allclose(scores, expected[file.stem], atol=1e-6)


@pytest.mark.parametrize("file", sorted(STORED.glob("models-2/*.model")), ids=lambda f: f.stem)
def test_a_model_of_format_version_2_still_explains_and_judges_drift(file):
    model, flows = gpu_ids.load_model(file), planted(1000, gap=1.5, seed=2)
    attacks = model.score(flows, explain=True).query("verdict == 'attack'")
    assert attacks.because.str.contains("benign").mean() > 0.9
    drift = model.drift(flows.assign(bytes=flows.bytes * 1000))
    assert drift.feature[drift.drifted].tolist() == ["bytes"]


def test_a_run_folder_of_the_first_release_can_be_exported(tmp_path):
    shutil.copytree(STORED / "run-0.1.0", tmp_path / "run")
    options = {"select": "forest:k=5", "model": "knn"}
    with pytest.raises(gpu_ids.InputError, match="Give it with --data"):
        gpu_ids.export_model(tmp_path / "run", **options)
    write_flows(tmp_path / "flows.csv", 3000)
    info = json.loads((tmp_path / "run/run.json").read_text())
    # How floats are spelt in a new file is up to the libraries.
    info["data"]["files"][0]["sha256"] = gpu_ids.load(tmp_path / "flows.csv").origins[0].sha256
    (tmp_path / "run/run.json").write_text(json.dumps(info))
    assert len(gpu_ids.export_model(tmp_path / "run", **options).features) == 5


@pytest.mark.parametrize("backend", ["sklearn", "cpu"])
def test_export_says_when_it_refits_with_another_implementation(cli, backend):
    chosen = "--select", "forest:k=1,trees=3", "--model", "knn"  # not good, so selected again
    cli("bench", "flows.csv", *chosen, "--backend", backend, "--folds", 2, "--out", "run")
    status, said, _ = cli(
        "export", "run", *chosen, "--backend", "cpu", ALLOW_ROWS, "--out", "lite.model"
    )
    parts = [own["part"] for own in gpu_ids.load_model("lite.model").about["refitted"]]
    assert status == 0 and parts == (["model", "selection"] if backend == "sklearn" else [])
    assert ("measured scikit-learn KNeighborsClassifier" in " ".join(said.split())) == bool(parts)


def test_export_finds_the_data_and_refuses_it_once_changed(cli, monkeypatch):
    chosen = ["--select", "chi2:k=3", "--model", "knn:k=3"]
    cli("bench", "flows.csv", *chosen, "--sample", 400, "--drop", "rate", "--out", "run")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    status, out, _ = cli("export", "../run", *chosen[:3], "knn: k=3", ALLOW_ROWS, "--out", "a")
    assert status == 0 and "400 rows" in out and "rate" not in gpu_ids.load_model("a").features
    for arguments, said in (
        ([*chosen, "--out", "a"], "it exists, and is kept"),
        ([*chosen[:3], "knn:k=4", "--out", "b"], "Did you mean 'knn:k=3'"),
        ([*chosen, "--out", "b", "--max-fpr", 2], "between 0 and 1"),
        ([*chosen, "--out", "b", "--max-fpr", 0.0001], "cannot be seen in"),
        ([*chosen, "--out", "b", "--backend", "sklearn"], "Use --backend cuda or cpu"),
    ):
        status, _, error = cli("export", "../run", ALLOW_ROWS, *arguments)
        assert status == 2 and said in error
    planted(seed=1).to_csv("../flows.csv", index=False)
    assert "the data has changed" in cli("export", "../run", *chosen, ALLOW_ROWS, "--out", "b")[2]
    assert not Path("b").exists()


@pytest.mark.parametrize("model", ["random-forest:trees=40", "logistic"])
def test_the_threshold_keeps_its_false_positive_rate_on_new_flows(model):
    # On its own training rows a forest is nearly perfect, so a threshold set there would not.
    fresh = planted(40_000, gap=1, seed=9)
    lite = exported(planted(8000, gap=1), 0.02, model)
    found = lite.evaluate(fresh)
    assert 0.008 < found["fpr"] <= 0.02 and lite.threshold > 0.5
    assert found["recall"] == pytest.approx(lite.about["held_out"]["recall"], abs=0.05)
    assert lite.about["rows"] == 8000


def test_a_threshold_breaks_its_promise_less_than_once_in_twenty():
    rng = np.random.default_rng(0)
    true_rates = [1 - threshold_for(rng.random(1000), 1000, 0.01) for _ in range(2000)]
    assert 0.01 < np.mean(np.array(true_rates) > 0.01) < 0.05


def test_a_model_that_cannot_meet_the_rate_is_refused():
    with pytest.raises(gpu_ids.InputError, match="cannot meet --max-fpr"):
        exported(planted(2000, gap=0.3), 0.005, "knn:k=1")


def rewritten(packed, change):
    with zipfile.ZipFile(io.BytesIO(packed)) as source:
        files = {name: source.read(name) for name in source.namelist()}
    contents = json.loads(files["contents.json"])
    change(contents, files)
    with zipfile.ZipFile(changed := io.BytesIO(), "w") as target:
        for name, data in (files | {"contents.json": json.dumps(contents)}).items():
            target.writestr(name, data)
    return changed


@pytest.mark.parametrize("model", ["knn", "svm", QUICK["stacking"]])
def test_training_rows_leave_only_when_that_is_allowed(model, tmp_path):
    flows = planted(200)
    run = gpu_ids.bench(flows, select=[], models=model, backends="cpu", folds=2)
    options = {"select": "all", "model": model, "data": flows, "backend": "cpu"}
    with pytest.raises(gpu_ids.InputError, match=ALLOW_ROWS):
        gpu_ids.export_model(run, **options, out=tmp_path / "m")
    in_memory = gpu_ids.export_model(run, **options)
    with pytest.raises(gpu_ids.InputError, match=ALLOW_ROWS):
        in_memory.save(tmp_path / "m")
    assert not list(tmp_path.iterdir())
    assert in_memory.save(tmp_path / "m", include_training_rows=True).exists()


def test_pickling_a_new_model_keeps_its_drift_test_and_its_guard_on_training_rows(tmp_path):
    model = exported(planted(), model="knn")
    unpickled = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(unpickled.drift(new_flows()), model.drift(new_flows()))
    with pytest.raises(gpu_ids.InputError, match="training flows"):
        unpickled.save(tmp_path / "m")


def test_a_model_holds_no_local_path(tmp_path):
    (folder := tmp_path / "secret-client").mkdir()
    planted().to_csv(folder / "train.csv", index=False)
    planted(seed=1).to_csv(folder / "test.csv", index=False)
    model = exported(folder / "train.csv", test=folder / "test.csv", folds=None)
    with zipfile.ZipFile(model.save(tmp_path / "m")) as stored:
        contents = stored.read("contents.json")
    assert b"train.csv" in contents and b"test.csv" in contents and b"secret" not in contents
    assert b"secret" not in model.save(tmp_path / "m.onnx").read_bytes()


def places_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 1)):
            yield from places_in(value[key], (*path, key))


@pytest.mark.parametrize("wrong", [None, "x", -1, [], [[1]], {}], ids=repr)
def test_any_edit_of_a_models_json_is_refused_or_harmless(packed, wrong):
    flows, refused = planted(20), 0
    with zipfile.ZipFile(io.BytesIO(packed)) as stored:
        paths = list(places_in(json.loads(stored.read("contents.json"))))[1:]
    for *parents, key in (path for path in paths if path[1:2] not in [("versions",), ("study",)]):

        def edit(contents, _, parents=parents, key=key):
            reduce(getitem, parents, contents)[key] = wrong

        try:
            model = LiteModel(read_model(rewritten(packed, edit), "m"))
            scorer = model.scorer(flows, explain=True)
            assert sum(map(len, scorer.tables())) == len(flows)
            list(scorer.notes()), scorer.tally.figures(), model.drift(flows), repr(model)
        except gpu_ids.InputError:
            refused += 1
    assert refused > 20


def test_a_model_of_format_version_3_tells_letter_case_and_blanks():
    folder = STORED / "case-and-blanks-3"
    flows = pd.read_csv(folder / "flows.csv")
    model = gpu_ids.load_model(folder / "forest.model")
    assert model.predict(folder / "flows.csv").tolist() == (flows.label != "benign").tolist()


def test_a_run_that_folded_letter_case_is_exported_as_it_was_studied(tmp_path):
    shutil.copytree(STORED / "folded-run-1", tmp_path / "run")
    flows = tmp_path / "run/flows.tsv"
    model = gpu_ids.export_model(tmp_path / "run", select="all", model="decision-tree", data=flows)
    expected = pd.read_csv(tmp_path / "run/scores.txt").score
    np.testing.assert_allclose(model.score(flows).score, expected, atol=1e-6)


def test_a_newer_format_is_refused(packed):
    newer = rewritten(
        packed, lambda contents, _: contents.update(format_version=4, model={"$kind": "New"})
    )
    with pytest.raises(gpu_ids.InputError, match=r"format version is 4.*Upgrade"):
        read_model(newer, "m")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_no_code_in_a_file_is_run(packed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save(array := io.BytesIO(), np.array([Trap()], object))
    for file in (
        io.BytesIO(pickle.dumps(Trap())),
        rewritten(packed, lambda _, files: files.update({"arrays/0.npy": array.getvalue()})),
        rewritten(
            packed,
            lambda own, _: own.update(model={"$kind": "open", "file": "sprung", "mode": "w"}),
        ),
    ):
        with pytest.raises(gpu_ids.InputError, match="damaged, or not a gpu-ids model"):
            read_model(file, "m")
    assert not Path("sprung").exists()


@pytest.mark.parametrize(("part", "value"), [("target", 0), ("target", 10**9), ("column", 3)])
def test_a_tree_that_points_outside_itself_is_refused(packed, part, value):
    def change(contents, files):
        name = contents["model"]["state"]["forest_"][0][part]["$array"]
        array = np.load(io.BytesIO(files[name]))
        array[0] = value
        np.save(stored := io.BytesIO(), array)
        files[name] = stored.getvalue()

    with pytest.raises(gpu_ids.InputError, match="trees do not fit"):
        read_model(rewritten(packed, change), "m")


@given(where=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_damaged_file_is_refused_or_unharmed(packed, where, cut):
    at, values = (
        int(where * len(packed)),
        np.random.default_rng(0).normal(100, 100, (50, 3)).clip(0),
    )
    damaged = packed[:at] + (b"" if cut else bytes([packed[at] ^ 0x55]) + packed[at + 1 :])
    try:
        found = read_model(io.BytesIO(damaged), "m")
    except gpu_ids.InputError as error:
        assert "damaged" in str(error)
    else:
        assert not cut
        assert (found.shares(values) == read_model(io.BytesIO(packed), "m").shares(values)).all()

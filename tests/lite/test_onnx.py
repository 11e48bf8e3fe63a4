"""The ONNX file, run by ONNX Runtime, against our own scores."""

import json
import re

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import gpu_ids
from gpu_ids.lite.format.file import ONNX_MODELS
from gpu_ids.lite.format.trees import trees_of
from tests.helpers import ROOT, planted, python

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
QUICK = {"mlp": "mlp:layers=6x4,epochs=9,rate=0.05", "som": "som:grid=4x4"}
QUICK |= {name: f"{name}:trees=10" for name in ("random-forest", "extra-trees", "xgboost")}


def training_flows():
    """Rounded, so that leaves are mixed and scores tie."""
    flows = planted(1500, noise=1, gap=1.2).round(0).rename(columns={"rate": "Flow Bytes/s"})
    flows.loc[::9, "bytes"], flows.loc[::50, "proto"] = np.nan, None
    return flows.assign(bytes=flows.bytes // 100)


def exported(tmp_path, model, select="all", max_fpr=None, flows=None, **options):
    flows = training_flows() if flows is None else flows
    run = gpu_ids.bench(flows, select=select, models=model, folds=2, repeats=1, **options)
    chosen = {"select": select, "model": model, "max_fpr": max_fpr}
    lite = gpu_ids.export_model(run, **chosen, data=flows, out=tmp_path / "lite.onnx")
    return lite, onnxruntime.InferenceSession(tmp_path / "lite.onnx")


def awkward_flows(lite):
    flows = training_flows().drop(columns="label")
    flows.loc[::7, "Flow Bytes/s"], flows.loc[1::7, "Flow Bytes/s"] = np.inf, -np.inf
    flows.loc[2::7, "noise0"], flows.loc[3::70, "noise0"] = np.nan, 1e300
    flows["proto"] = flows.proto.fillna("")
    for i, name in enumerate(["gre", "TCP", "17", "?", "Icmp"]):
        flows.loc[i::23, "proto"] = name
    on_cuts = []
    for tree in trees_of(lite._lite.model)[:3]:
        for j, cut in zip(tree.column[:40], tree.threshold[:40].astype(np.float32), strict=True):
            if j >= 0 and (name := lite.features[j]) != "proto":
                values = (
                    cut,
                    float(cut) + 1e-12,
                    np.nextafter(cut, np.inf),
                    np.nextafter(cut, -np.inf),
                )
                on_cuts += [flows[:5].assign(**{name: float(value)}) for value in values]
    return pd.concat([flows, *on_cuts], ignore_index=True)


def assert_same(lite, session, flows):
    given = {
        name: flows[name].to_numpy(object if name == "proto" else float) for name in lite.features
    }
    names = [output.name for output in session.get_outputs()]
    theirs, ours = dict(zip(names, session.run(None, given), strict=True)), lite.score(flows)
    np.testing.assert_allclose(theirs.pop("score"), ours.score, atol=1e-6)
    for name, column in theirs.items():
        assert column.tolist() == ours[name].tolist()
    assert set(ours.verdict) == {"attack", "benign"}


@pytest.mark.parametrize("multiclass", [False, True])
@pytest.mark.parametrize("name", ONNX_MODELS)
def test_it_gives_our_scores_and_verdicts(name, multiclass, tmp_path):
    lite, session = exported(tmp_path, QUICK.get(name, name), multiclass=multiclass)
    assert_same(lite, session, awkward_flows(lite))


@pytest.mark.parametrize(
    "options",
    [
        {"model": QUICK["random-forest"], "max_fpr": 0.1},
        {"model": QUICK["random-forest"], "max_fpr": 0.1, "multiclass": True},
        {"model": "kmeans", "benign_only": True, "max_fpr": 0.05},
        {"model": "logistic", "select": "pca:k=3"},
        {"model": "logistic", "scaling": "minmax"},
        {"model": "decision-tree", "select": "list:proto"},
    ],
    ids=str,
)
def test_whatever_the_study_did_is_inside(options, tmp_path):
    lite, session = exported(tmp_path, **options)
    assert_same(lite, session, awkward_flows(lite))


def test_its_inputs_outputs_and_metadata(tmp_path):
    lite, session = exported(tmp_path, "logistic")
    onnx.checker.check_model(tmp_path / "lite.onnx", full_check=True)
    inputs = {each.name: (each.type, each.shape) for each in session.get_inputs()}
    assert list(inputs) == lite.features and inputs["proto"] == ("tensor(string)", ["N"])
    assert inputs["Flow Bytes/s"] == ("tensor(double)", ["N"])
    assert [each.name for each in session.get_outputs()] == ["score", "verdict"]
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["features"]) == lite.features
    assert json.loads(metadata["study"])["fpr"] == lite.about["study"]["fpr"]


def test_other_models_are_refused_and_so_is_scoring_the_onnx_file(tmp_path):
    with pytest.raises(gpu_ids.InputError, match="knn cannot be written as ONNX"):
        exported(tmp_path, "knn")
    exported(tmp_path, "logistic")
    with pytest.raises(gpu_ids.InputError, match="ONNX Runtime"):
        gpu_ids.load_model(tmp_path / "lite.onnx")


def test_the_ten_lines_of_the_manual_need_no_gpu_ids(tmp_path):
    lite, _ = exported(tmp_path, QUICK["random-forest"])
    training_flows().to_csv(tmp_path / "tuesday.csv", index=False)
    page = (ROOT / "docs/lite-model.md").read_text()
    (code,) = (c for c in re.findall(r"```python\n(.*?)```", page, re.S) if "onnxruntime" in c)
    check = "import sys; assert 'gpu_ids' not in sys.modules; print((verdict == 'attack').sum())"
    done = python("-c", code + check, cwd=tmp_path)
    assert len(code.splitlines()) <= 10, code
    assert int(done.stdout.split()[-1]) == lite.predict(training_flows()).sum(), done.stderr

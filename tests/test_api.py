"""The public names, their examples, and how they look in a notebook."""

import doctest
import inspect
import re

import numpy as np
import pytest

import gpu_ids
from gpu_ids.study import units
from tests.helpers import ROOT, planted

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")


@pytest.mark.parametrize(
    "name", sorted(set(gpu_ids.__all__) - {"AdjustedWarning", "InputError", "__version__"})
)
def test_the_docstring_names_each_parameter_and_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = getattr(gpu_ids, name)
    text = inspect.getdoc(public)
    if inspect.isfunction(public):
        described = text.partition("Parameters\n")[2].partition("Returns\n")[0]
        assert set(inspect.signature(public).parameters) <= set(re.findall(r"\w+", described))
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed


def test_the_page_on_your_own_model_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/your-own.md").read_text(), re.S)
    names = {"__name__": "__main__"}
    for block in blocks:
        exec(block, names)
        assert set(names["run"].results.status) == {"ok"}
    assert len(blocks[0].splitlines()) <= 10 and "verdict" in capsys.readouterr().out


def test_a_notebook_shows_flows_and_their_audit_as_text():
    flows = planted().rename(columns={"rate": "<i>rate"}).replace("dos", "<i>dos")
    data = gpu_ids.load(flows.assign(**{"<i>copy": flows.bytes}))
    audit = gpu_ids.audit_flows(data)
    for shown in (data._repr_html_(), audit._repr_html_()):
        assert "600 flows" in shown and "&lt;i&gt;copy" in shown and "<i>" not in shown
    assert repr(audit).startswith("<Audit of 600 flows: ") and "redundant" in repr(audit)


SMALL = {"select": "chi2:k=3", "models": "decision-tree", "folds": 2, "repeats": 1}


def hand_built(form, seed=0):
    flows = planted(seed=seed)
    flows.index += 1000
    X, labels = flows.drop(columns="label"), flows.label
    y = labels != "benign"
    if form == "arrays":
        return gpu_ids.Dataset(X.drop(columns="proto").to_numpy(), y.tolist(), y.to_numpy(int))
    return gpu_ids.Dataset(X, y, labels)


@pytest.mark.parametrize("form", ["pandas", "arrays"])
def test_a_hand_built_dataset_is_studied_reported_reopened_and_exported(form, tmp_path):
    data, test = hand_built(form), hand_built(form, seed=1)
    run = gpu_ids.bench(data, out=tmp_path, sample=500, **SMALL)
    assert set(run.results.status) == {"ok"} and gpu_ids.audit_flows(data, test=test).rows == 600
    # Without a file name, the command in the report would repeat the study on synthetic flows.
    assert "YOUR-FLOWS.csv" in (tmp_path / "report.html").read_text()

    reopened = gpu_ids.load_run(tmp_path)
    chosen = {"select": "chi2:k=3", "model": "decision-tree"}
    with pytest.raises(gpu_ids.InputError, match="training data is not there"):
        gpu_ids.export_model(reopened, **chosen)
    with pytest.raises(gpu_ids.InputError, match="has changed"):
        gpu_ids.export_model(reopened, data=test, **chosen)
    gpu_ids.export_model(reopened, data=data, test=test, out=tmp_path / "m", **chosen)
    scores = gpu_ids.load_model(tmp_path / "m").score(test)
    assert np.mean((scores.score > 0.5) == test.y) > 0.8


def test_two_hand_built_datasets_are_ranked_as_two():
    runs = [gpu_ids.bench(hand_built("pandas", seed), **SMALL) for seed in (0, 1)]
    assert gpu_ids.rank(*runs).conclusion.startswith("2 data sets")


@pytest.mark.parametrize(
    ("X", "y", "labels", "words"),
    [
        ([1, 2], [0, 1], ["benign", "dos"], "needs a table X"),
        ([[1], [2]], [0, 1, 1], ["benign", "dos"], "y has 3 rows"),
        ([[1], [2]], [0, 2], ["benign", "dos"], "y must be 1"),
        ([[1], [2]], [0, 1], ["benign", None], "every row's class"),
    ],
)
def test_a_hand_built_dataset_is_checked(X, y, labels, words):
    with pytest.raises(gpu_ids.InputError, match=words):
        gpu_ids.Dataset(X, y, labels)


def test_every_run_can_be_saved_and_shown(tmp_path, monkeypatch):
    paper = gpu_ids.reproduce("binary-classifiers", sample=200)
    reopened = gpu_ids.load_run(paper.save(tmp_path / "paper"))
    run_cell = units.CellUnit.run
    started = []

    def interrupt_the_fourth(unit, table):
        started.append(unit)
        if len(started) == 4:
            raise KeyboardInterrupt
        return run_cell(unit, table)

    monkeypatch.setattr(units.CellUnit, "run", interrupt_the_fourth)
    with pytest.raises(KeyboardInterrupt) as interruption:
        gpu_ids.bench(planted(), **SMALL)
    runs = [paper, paper.as_published, reopened, reopened.as_published, interruption.value.run]
    for run in runs:
        assert type(run) is gpu_ids.Run and "<table" in run._repr_html_()
    assert (interruption.value.run.save(tmp_path / "partial") / "report.html").exists()


def test_load_refuses_an_unknown_option():
    with pytest.raises(gpu_ids.InputError, match="Did you mean 'label'"):
        gpu_ids.load(planted(), lable="label")

"""The public names, their examples, and how they look in a notebook."""

import doctest
import inspect
import re

import pytest

import gpu_ids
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

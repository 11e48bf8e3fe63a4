"""Run folders: old, damaged, new, and with awkward names in them."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpu_ids
from gpu_ids import InputError
from gpu_ids.results.files import join_list, split_list
from gpu_ids.results.recommendation import recommend
from gpu_ids.store.folder import new_folder
from tests.helpers import ROOT, planted, with_a_rare_attack

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
STUDY = {"select": ["list:bytes,rate", "random:k=2"], "models": "naive-bayes", "folds": 2}


@pytest.fixture
def folder(tmp_path):
    return gpu_ids.bench(planted(), out=tmp_path / "run", **STUDY).folder


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests/stored").glob("run-*")), ids=lambda p: p.name
)
def test_a_stored_folder_is_migrated_whole(stored, tmp_path):
    def holds(whole, part):
        if isinstance(part, dict):
            return all(key in whole and holds(whole[key], value) for key, value in part.items())
        if isinstance(part, list):
            return len(whole) == len(part) and all(map(holds, whole, part))
        return whole == part

    run = gpu_ids.load_run(stored)
    assert holds(run.info, json.loads((stored / "run.json").read_text()))
    assert run.facts.models[run.recommendation.best_model].is_ours
    subset = run.results[run.results.selection == run.details["selections"][1]["selection"]]
    kept = subset.drop_duplicates("fold").n_features.sum()
    assert sum(run.details["selections"][1]["kept"].values()) == kept
    again = gpu_ids.load_run(run.save(tmp_path / "copy"))
    assert again.info == run.info and again.details == run.details
    for name in ("results", "summary", "per_class"):
        written = pd.read_csv(stored / f"{name}.csv")
        pd.testing.assert_frame_equal(
            getattr(again, name)[list(written)], written, check_dtype=False
        )


def test_any_key_that_is_missing_is_named_or_not_needed(folder):
    def without_one(value):
        if isinstance(value, dict):
            for key in value:
                yield {k: v for k, v in value.items() if k != key}
                yield from (value | {key: less} for less in without_one(value[key]))
        elif isinstance(value, list) and value:
            yield from ([less, *value[1:]] for less in without_one(value[0]))

    file, refused = folder / "run.json", 0
    for info in without_one(json.loads(file.read_text())):
        file.write_text(json.dumps(info))
        try:
            assert gpu_ids.write_report(folder).exists()
        except InputError:
            refused += 1
    assert refused > 70


@pytest.mark.parametrize("name", ["results.csv", "summary.csv", "per_class.csv", "details.json"])
@pytest.mark.parametrize("lines", [0, 1, 2])
def test_a_file_that_is_cut_short_is_refused(folder, name, lines):
    text = (folder / name).read_text()
    cut = "".join(text.splitlines(True)[:lines]) if name.endswith("csv") else text[: 50 * lines]
    (folder / name).write_text(cut)
    with pytest.raises(InputError, match="missing or damaged"):
        gpu_ids.load_run(folder)


@given(st.lists(st.text('a;" =\n', min_size=1), min_size=1))
def test_a_list_of_names_survives_its_cell(names):
    assert split_list(join_list(names)) == names
    assert join_list(["a b", 'c"d']) == 'a b;c"d'


def test_semicolons_and_escape_codes_in_names(cli):
    flows = with_a_rare_attack().rename(columns={"bytes": "in;out", "rate": "\x1b[2Jrate"})
    flows.replace({"=worm": "a;b", "dos": "\x1b[31mdos"}).to_csv("odd.csv", index=False)
    options = "--select", "info-gain:k=2", "--model", "decision-tree", "--folds", 2
    status, shown, _ = cli("bench", "odd.csv", *options, "--out", "run")
    run = gpu_ids.load_run("run")
    assert status == 0 and "loses a;b (" in shown
    assert split_list(run.results.features[1]) == ["in;out", "\ufffd[2Jrate"]
    assert split_list(run.summary.lost_attacks[1]) == ["a;b"]
    assert not any("\x1b" in file.read_text() for file in Path("run").glob("*.*"))
    assert "loses 1 class" in Path("run/report.html").read_text()
    lite = gpu_ids.export_model("run", select="info-gain:k=2", model="decision-tree")
    assert split_list(lite.score(flows[:1].assign(**{"in;out": 1e12})).out_of_range[0]) == [
        "in;out"
    ]


def test_runs_that_start_together_get_a_folder_each_and_leave_none_unused(tmp_path, cli):
    def claim(number):
        with new_folder(tmp_path / "all") as path:
            (path / str(number)).touch()
            return path

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(claim, range(24)))) == 24
    assert cli("bench", "absent.csv")[0] == 2 and not Path("runs").exists()


def test_a_saved_runs_report_names_its_folder(tmp_path):
    saved = gpu_ids.bench(planted(), **STUDY).save(tmp_path / "kept")
    assert f"gpu-ids export {saved} --select" in (saved / "report.html").read_text()
    shutil.copytree(saved, tmp_path / "moved")
    assert f"export {tmp_path / 'moved'} " in gpu_ids.write_report(tmp_path / "moved").read_text()


def test_one_recommendation_is_stored_and_shown_and_no_time_changes_it(cli):
    planted(6000, gap=8).to_csv("easy.csv", index=False)
    select = ["random:k=7", "list:bytes,rate,noise0", "list:bytes,rate"]
    options = [word for spec in select for word in ("--select", spec)]
    shown = cli("bench", "easy.csv", *options, "--model", "naive-bayes", "--out", "run")[1]
    run, headline = gpu_ids.load_run("run"), "Use naive Bayes on these 2 features (of 8)."
    assert run.info["recommendations"][0]["selection"] == run.recommendation.selection == select[2]
    assert "list:bytes,rate is as good" in shown
    for text in (shown, Path("run/report.html").read_text(), run._repr_html_()):
        assert headline in text
    slowed = run.summary.assign(total_s=[4, 1, 2, 9], time_saved=[0, 0.9, 0.5, -1])
    assert recommend(replace(run, summary=slowed))[0].selection == select[2]

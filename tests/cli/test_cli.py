"""The commands' output, refusals and exit statuses, mostly run in the test's own process."""

import inspect
import json
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import gpu_ids
from gpu_ids.backends import BACKENDS
from gpu_ids.models import MODELS
from gpu_ids.models.knn import BoxTreeKNN
from gpu_ids.reading_options import READING_OPTIONS
from gpu_ids.selection import SELECTORS
from gpu_ids.study_options import flag
from tests.helpers import ROOT, planted, python, with_a_rare_attack

QUICK = ("--model", "knn", "--select", "chi2:k=3")


def test_the_default_study_on_synthetic_flows(cli, tmp_path):
    status, out, err = cli("bench")
    assert status == 0 and "synthetic" in out and "fold 1" in err and "fold 1" not in out
    assert max(map(len, out.splitlines())) <= 100 and "…" not in out
    (folder,) = (tmp_path / "runs").iterdir()
    results, summary = (pd.read_csv(folder / f"{name}.csv") for name in ("results", "summary"))
    found = gpu_ids.load_run(folder).facts.found
    assert (len(results), len(summary)) == (80 + 5 * len(found), 16 + len(found))
    assert results.synthetic.all() and summary.synthetic.all()
    assert json.loads((folder / "run.json").read_text())["synthetic"]
    for row in summary.itertuples():
        facts = (
            row.selection,
            f"{row.recall:.2%}",
            f"{float(f'{1e5 * row.fpr:.3g}'):,.0f}",
            row.verdict,
        )
        assert any(all(fact in line for fact in facts) for line in out.splitlines())
    assert len(out.splitlines()) <= 45 and "Selections" not in out
    status, more, _ = cli("bench", "--out", folder, "--resume", "--verbose")
    assert all(more.count(f"\n{model} ") >= 2 for model in summary.model)  # its rows, its sentence


def test_long_specs_and_odd_names_stay_whole_text_within_100_columns(cli):
    names = {"bytes": "[red]x[/]", "rate": "\x1b[2Jrate"}
    planted().rename(columns=names).to_csv("odd.csv", index=False)
    spec = "chi2:min=0.000001+info-gain:k=3+correlation:k=3"
    status, out, _ = cli(
        "bench", "odd.csv", "--select", spec, "--model", "random-forest:trees=10,depth=12"
    )
    assert status == 0 and "[red]x[/]" in out and "\x1b" not in out and "…" not in out
    assert max(map(len, out.splitlines())) <= 100


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent.csv", "absent.csv: no such file"),
        ("empty.csv", "empty.csv: the file is empty"),
        ("header.csv", "header.csv: the file is empty below its header"),
        ("binary.csv", "binary.csv: this is a binary file"),
        ("broken.parquet", "broken.parquet: cannot be read"),
        ("broken.csv.gz", "broken.csv.gz: cannot be read"),
        ("unlabelled.csv", "unlabelled.csv: no label column"),
        ("benign.csv", "benign.csv: every flow is of one class"),
        ("attacks.csv", "attacks.csv: the benign label cannot be told"),
        ("flows.csv --test other.csv", "other.csv: it lacks 8 of the 8 features"),
        ("flows.csv other.csv", "other.csv: it lacks 8 of the 8 features"),
        ("flows.csv --label lable", "Did you mean 'label'"),
        ("flows.csv --benign good", "no flow is labelled 'good'"),
        ("flows.csv --drop byte", "Did you mean 'bytes'"),
        ("flows.csv --keep label", "is the label"),
        ("flows.csv --select list:byte", "Did you mean 'bytes'"),
        ("flows.csv --select list:src_ip", "--keep"),
        ("absent.csv --model knm", "Did you mean 'knn'"),
        ("flows.csv --backend cuad", "Did you mean 'cuda'"),
        ("flows.csv --folds 1", "--folds must be"),
        ("flows.csv --folds 900", "600 distinct rows"),
        ("flows.csv --holdout 1.5", "--holdout must be"),
        ("flows.csv --holdout 0", "--holdout must be"),
        ("flows.csv --margin nan", "--margin must be"),
        ("flows.csv --repeats 0", "--repeats must be"),
        ("flows.csv --threads 0", "--threads must be"),
        ("flows.csv --seed -1", "--seed must be"),
        ("flows.csv --scaling minmx", "Did you mean 'minmax'"),
        ("flows.csv --folds 3 --holdout 0.2", "only one"),
        ("flows.csv --split tme", "Did you mean 'time'"),
        ("flows.csv --split time --folds 3", "only one"),
        ("flows.csv --split time", "needs a time column"),
        ("flows.csv --split file", "needs several files"),
        ("page.zip", "page.zip: cannot be read"),
        ("--test flows.csv", "without training data"),
        ("flows.csv --out flows.csv", "it is a file"),
        ("flows.csv --out flows.csv/run", "Choose another --out"),
        ("--config absent.toml", "absent.toml: No such file"),
        ("--config flows.csv", "TOML"),
        ("--config key.toml", "Did you mean 'folds'"),
        ("--config value.toml", "folds must be a whole number"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, tmp_path, arguments, words):
    files = {
        "empty.csv": b"",
        "header.csv": b"bytes,label\n",
        "binary.csv": bytes(range(256)) * 9,
        "broken.parquet": b"PAR1 no",
        "broken.csv.gz": b"\x1f\x8b\x08 no",
        "unlabelled.csv": planted().drop(columns="label").to_csv(index=False).encode(),
        "benign.csv": planted(attacks=0).to_csv(index=False).encode(),
        "attacks.csv": planted(attacks=1).to_csv(index=False).encode(),
        "other.csv": b"x,y,label\n1,2,benign\n3,4,dos\n",
        "page.zip": b"<html>Please fill in the form</html>",
        "key.toml": b"fold = 3",
        "value.toml": b"folds = true",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    status, out, err = cli("bench", *arguments.split())
    assert (status, out) == (2, "")
    assert words in err and err.count("\n") == 1
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("backend", ["rapids", "cuda"])
def test_a_gpu_backend_without_a_gpu_is_refused(tmp_path, backend):
    done = python(
        "-m", "gpu_ids", "bench", "--backend", backend, cwd=tmp_path, CUDA_VISIBLE_DEVICES=""
    )
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert f"the {backend} backend cannot run here" in done.stderr and "GPU" in done.stderr


def test_what_was_adjusted_is_said_once(cli):
    flows = planted()
    flows.loc[:1, "label"] = "worm"
    flows.to_csv("rare.csv", index=False)
    status, _, err = cli(
        "bench", "rare.csv", "--select", "forest:k=50", "--model", "knn", "--multiclass"
    )
    assert status == 0
    assert err.count("worm (2)") == err.count("k=50 is more than the 8 features") == 1


def test_a_failed_cell_gives_status_1_and_the_other_results(cli, monkeypatch):
    monkeypatch.setattr(BoxTreeKNN, "_index", lambda *_: 1 / 0)
    status, out, err = cli("bench", "flows.csv", *QUICK, "--model", "kmeans", "--backend", "cpu")
    assert status == 1 and "10 cells failed" in err and "no result" in out and "baseline" in out


def test_a_config_file_starts_paths_at_its_folder_and_yields_to_flags(cli, tmp_path):
    (tmp_path / "studies").mkdir()
    (tmp_path / "studies/a.toml").write_text(
        'data = "../flows.csv"\nmodel = ["knn:k=1/3"]\nselect = "chi2:k=2"\n'
        'folds = 3\nfpr-margin = 0.02\nseed = 4\nmulticlass = true\nout = "run"'
    )
    assert cli("bench", "--config", "studies/a.toml", "--holdout", "0.5", "--seed", "0")[0] == 0
    study = json.loads((tmp_path / "studies/run/run.json").read_text())["study"]
    assert study["models"] == ["knn:k=1", "knn:k=3"] and study["multiclass"]
    assert [study[key] for key in ("folds", "holdout", "fpr_margin", "seed")] == [
        None,
        0.5,
        0.02,
        0,
    ]


def test_two_runs_in_one_second_get_two_folders(cli, tmp_path):
    assert [cli("bench", "flows.csv", *QUICK)[0] for _ in range(3)] == [0, 0, 0]
    assert len(list((tmp_path / "runs").iterdir())) == 3


def test_every_reading_option_is_a_keyword_a_flag_and_a_config_key(cli, tmp_path):
    for function in (gpu_ids.load, gpu_ids.bench, gpu_ids.reproduce):
        assert set(READING_OPTIONS) <= set(inspect.signature(function).parameters)
    for command in ("bench", "audit", "reproduce"):
        words = cli(command, "--help")[1].split()
        assert all(flag(name) in words for name in READING_OPTIONS)

    flows = planted()
    flows = flows.assign(label=(flows.label == "benign") + 5, src_ip="10.0.0.1")
    flows.to_csv("bare.csv", index=False, header=False)
    names = [name.replace("label", "kind") for name in flows.columns]
    (tmp_path / "a.toml").write_text(
        f'data = "bare.csv"\ncolumns = "{",".join(names)}"\nlabel = "kind"\nbenign = 6\n'
        'attack = [5]\nkeep = "src_ip"\ndrop = ["noise0"]\nnominal = "proto"\n'
        'label-from-name = false\nout = "run"'
    )
    assert cli("bench", "--config", "a.toml", *QUICK, "--repeats", 1)[0] == 0
    assert gpu_ids.load_run("run").info["data"]["options"] == {
        "label": "kind",
        "benign": ["6"],
        "keep": ["src_ip"],
        "drop": ["noise0"],
        "attack": ["5"],
        "nominal": ["proto"],
        "columns": names,
        "label_from_name": False,
        "label_rules": None,
    }


def test_synth_writes_flows_that_bench_calls_synthetic(cli):
    assert cli("synth", "--rows", 500, "--out", "made.csv")[0] == 0
    assert "These flows are synthetic" in cli("bench", "made.csv", *QUICK)[1]
    assert cli("synth", "--rows", 9, "--out", "made.csv")[0] == 2
    assert pd.read_csv("made.csv").shape == (500, 84)


def test_list_names_everything(cli):
    out = cli("list")[1]
    assert all(f"\n{name} " in out for name in (*MODELS, *SELECTORS, *BACKENDS))
    assert "clusters=32" in out


def test_doctor_passes_a_sound_backend_and_catches_a_broken_one(cli, monkeypatch):
    status, out, _ = cli("doctor")
    assert status == 0 and "cpu: available" in out and "FAILED" not in out
    shares = BoxTreeKNN._predict_proba
    monkeypatch.setattr(BoxTreeKNN, "_predict_proba", lambda self, X: shares(self, X)[::-1])
    status, out, _ = cli("doctor")
    assert status == 1 and "FAILED knn" in out


def test_help_imports_nothing_heavy():
    done = python("-X", "importtime", "-m", "gpu_ids", "--help")
    assert "bench" in done.stdout
    assert not any(f" {name}\n" in done.stderr for name in ("numpy", "pandas", "numba", "sklearn"))


def test_a_real_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "gpu_ids", "bench", "--repeats", "50", "--out", str(tmp_path)]
    results = tmp_path / "results.csv"
    with subprocess.Popen(
        command,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (
            results.exists() and results.read_text().count("\n") > 3
        ):
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=120)
    assert process.returncode == 130 and "Traceback" not in err
    assert len(pd.read_csv(results)) >= 3 and (tmp_path / "summary.csv").exists()


def test_audit_as_json_and_for_people(cli):
    planted(gap=1).assign(src_ip="a", ttl=lambda f: 64 * (f.label == "benign")).to_csv(
        "leak.csv", index=False
    )
    status, out, _ = cli("audit", "leak.csv", "--json")
    found = json.loads(out)
    assert status == 0 and (found["rows"], found["excluded"]) == (600, {"src_ip": "address"})
    assert found["attacks"] == 600 - found["labels"]["benign"] and found["features"][-1] == "ttl"
    assert [(f["check"], f["severity"], f["columns"]) for f in found["findings"]] == [
        ("shortcut", "serious", ["ttl"])
    ]
    out = cli("audit", "leak.csv")[1]
    passed = next(line for line in out.splitlines() if line.startswith("Passed"))
    assert "ttl (100.0%)" in out and "shift" not in passed and "Not run  shift" in out
    assert "ttl (100.0%)" in cli("bench", "leak.csv", *QUICK)[1]
    assert "Serious" not in cli("audit", "leak.csv", "--drop", "ttl")[1]


def test_a_lost_attack_is_called_out_beside_the_verdict(cli, tmp_path):
    with_a_rare_attack().to_csv("rare.csv", index=False)
    out = cli(
        "bench",
        "rare.csv",
        "--select",
        "list:bytes,rate",
        "--model",
        "random-forest",
        "--out",
        "run",
    )[1]
    assert "close !" in out and "=worm (100% → 0% of 20)" in out
    assert pd.read_csv(tmp_path / "run/per_class.csv")["class"][0] == "'=worm"

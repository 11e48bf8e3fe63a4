"""New flows, as they really arrive."""

import csv
import io
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import gpu_ids
from gpu_ids.data.io import batches
from tests.helpers import planted, python, start
from tests.lite.test_export import exported

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
NEW = planted(300, gap=1.5, seed=1).assign(flow_id=[f"{i:04}" for i in range(300)])
TEXT = NEW.to_csv(index=False)
HEADER, *LINES = TEXT.splitlines()
SAVED_AS = {
    "semicolons and decimal commas": NEW.to_csv(index=False, sep=";", decimal=","),
    "upper case": TEXT.upper(),
    "CRLF and a byte-order mark": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "a title and empty rows": f"Flows\n\n{HEADER}\n" + "\n,,,,,,,,,\n\n".join(LINES) + "\n",
    "a repeated header": "\n".join([HEADER, *LINES[:99], HEADER, *LINES[99:]]),
    "other order, no label": NEW.drop(columns="label").iloc[:, ::-1].to_csv(index=False),
    "only what is needed": NEW[["rate", "proto", "bytes"]].to_csv(index=False),
    "rubbish in other columns": NEW.assign(noise1=[f"{i},5x" for i in range(300)]).to_csv(
        index=False
    ),
}


@pytest.fixture(scope="module")
def model():
    return exported(planted(gap=1.5))


@pytest.mark.parametrize("block", [900, 1 << 20])
@pytest.mark.parametrize("variant", SAVED_AS)
def test_any_way_of_saving_gives_the_same_scores(model, tmp_path, monkeypatch, variant, block):
    monkeypatch.setattr(batches, "BLOCK_BYTES", block)
    (tmp_path / "new.csv").write_bytes(SAVED_AS[variant].encode())
    scored = model.score(tmp_path / "new.csv")
    assert scored.score.tolist() == model.score(NEW).score.tolist()
    assert scored.row.tolist() == list(range(1, 301))


def test_each_row_keeps_its_place_and_its_identifiers(model, cli):
    model.save("model")
    lines = [HEADER, *LINES[:5], "1,2,3", "0,0,0,0,0,inf,,,,=1+1", *LINES[5:]]
    Path("new.csv").write_bytes("\n".join(lines).replace("0009", "\xff\x1b").encode("latin-1"))
    status, out, error = cli("score", "model", "new.csv")
    header, *rows = csv.reader(io.StringIO(out))
    assert status == 0 and header == ["row", "flow_id", "label", "score", "verdict", "out_of_range"]
    assert [row[1] for row in rows[3:8]] == ["0003", "0004", "", "'=1+1", "0005"] and len(
        rows
    ) == 302
    assert rows[5][3:5] == ["", "unreadable"] and rows[6][4] in ("benign", "attack")
    assert rows[11][1] == "\ufffd\ufffd"
    assert "filled 2 missing values" in error and "1 line with too few" in error


def test_the_metrics_are_scikit_learns(model, cli, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 64)
    truth, found = NEW.label != "benign", model.evaluate(NEW)
    assert found["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(truth, model.score(NEW).score.round(4))
    )
    assert found["f1"] == pytest.approx(metrics.f1_score(truth, model.predict(NEW)))
    assert model.evaluate(NEW.assign(label=truth.astype(int))) == found
    assert model.evaluate(NEW[truth])["recall"] == found["recall"]

    model.save("model")
    NEW.assign(label=np.where(truth, "bad", "good")).to_csv("new.csv", index=False)
    status, out, error = cli("score", "model", "new.csv", "--out", "a.csv")
    assert status == 0 and "recall" not in out and "Name it with --benign" in error
    out = cli("score", "model", "new.csv", "--out", "b.csv", "--benign", "good")[1]
    assert f"recall {found['recall']:.2%}" in out
    assert cli("score", "model", "new.csv", "--out", "new.csv")[0] == 2


def test_a_second_label_names_the_classes_of_a_label_of_0_and_1(model, cli):
    model.save("model")
    NEW.assign(Attack=NEW.label, label=(NEW.label != "benign") * 1).to_csv("new.csv", index=False)
    out, flagged = cli("score", "model", "new.csv", "--out", "a.csv")[1], model.predict(NEW)
    for name in ("dos", "scan"):
        own = flagged[NEW.label == name]
        assert f"{name} {own.mean():.1%} of {len(own)}" in out


def test_far_flows_are_scored_and_marked(model):
    flows = planted(4, gap=1.5).assign(
        bytes=[150, 1e30, 150, -1e9], proto=["tcp", "tcp", "gre", "gre"]
    )
    scored = model.score(flows)
    assert scored.out_of_range.fillna("").tolist() == ["", "bytes", "proto", "bytes;proto"]
    assert scored.score.between(0, 1).all()


def test_a_missing_column_is_named_before_anything_is_written(model, cli):
    model.save("model")
    NEW.drop(columns="rate").to_csv("less.csv", index=False)
    NEW.assign(rate="fast").to_csv("text.csv", index=False)
    status, out, error = cli("score", "model", "flows.csv", "less.csv")
    assert (status, out) == (2, "") and "less.csv" in error and "needs: rate" in error
    assert (
        "'rate' holds text" in cli("score", "model", "flows.csv", "text.csv", "--out", "s.csv")[2]
    )
    assert not list(Path().glob("*s.csv.part")) and not Path("s.csv").exists()


def test_flows_on_standard_input_are_answered_as_they_come(model, tmp_path):
    model.save(tmp_path / "model")
    scoring, answers = start("score", "model", "-", cwd=tmp_path, stdin=subprocess.PIPE), []
    for lines in ([HEADER, *LINES[:3]], LINES[3:]):
        scoring.stdin.write("\n".join(lines) + "\n")
        scoring.stdin.flush()
        answers += [scoring.stdout.readline() for _ in lines]  # with the pipe still open
    scoring.stdin.close()
    assert scoring.wait(60) == 0
    scored = pd.read_csv(io.BytesIO("".join(answers).encode()), engine="pyarrow")
    assert scored.score.tolist() == model.score(NEW).score.tolist()


def test_a_model_of_2017_scores_other_dialects_and_refuses_the_python_port(shared, tmp_path):
    data = shared / "data"
    model = exported(data / "cicids2017/web-attacks.csv", select="forest:k=10")
    live = model.score(data / "cicflowmeter/java-*.csv")
    assert len(live) == 217 + 34 and {"file", "Flow ID", "Src IP", "Timestamp"} <= set(live)
    assert len(model.score(data / "cse-cic-ids2018/all-classes-180.csv")) == 180
    for year in (2022, 2024):
        with pytest.raises(gpu_ids.InputError, match="Python port"):
            model.score(data / f"cicflowmeter/python-port-{year}.csv")
    shuffled = pd.read_csv(data / "cicflowmeter/python-port-2024.csv").iloc[:, ::-1]
    with pytest.raises(gpu_ids.InputError, match="in seconds"):
        model.score(shuffled)


def test_the_python_ports_seconds_become_microseconds(shared):
    micro = pd.read_csv(shared / "data/cicflowmeter/python-port-2022.csv")
    micro["label"] = np.where(micro.flow_duration > micro.flow_duration.median(), "dos", "benign")
    times = micro.filter(regex="duration|_iat_|^active_|^idle_")
    seconds = micro.assign(**times / 1e6)
    pd.testing.assert_frame_equal(gpu_ids.load(seconds).X, gpu_ids.load(micro).X)
    model = exported(micro, select="list:flow_duration", model="logistic")
    np.testing.assert_allclose(model.score(seconds).score, model.score(micro).score, atol=1e-6)
    assert model.evaluate(seconds)["recall"] == model.evaluate(micro)["recall"] > 0.5


def test_nsl_kdd_without_its_labels_or_a_header(shared, tmp_path):
    test = shared / "data/nsl-kdd/KDDTest+.txt"
    model = exported(test, select="info-gain:k=5", sample=2000)
    lines = (line.rsplit(",", 2)[0] for line in test.read_text().splitlines()[:500])
    (tmp_path / "bare.csv").write_text("\n".join(lines))
    expected = model.score(test.with_suffix(".arff")).score[:500]
    assert model.score(tmp_path / "bare.csv").score.tolist() == expected.tolist()


def test_a_dict_or_an_array_gets_the_score_of_the_same_flow_in_a_frame(model):
    flows = NEW[model.features].head(60).copy()
    flows.loc[::5, "rate"], flows.loc[::7, "bytes"] = np.nan, np.inf
    flows.loc[[1, 2, 3, 4], "proto"] = ["gre", " UDP ", "", "N/A"]
    expected = model.predict_proba(flows)
    for given in (flows.to_dict("records"), flows.to_numpy()):
        np.testing.assert_array_equal([model.predict_proba(one)[0] for one in given], expected)
        assert [model.predict(one)[0] for one in given] == model.predict(flows).tolist()
    for given in (flows.to_numpy(), flows.to_dict("list")):
        np.testing.assert_array_equal(model.predict_proba(given), expected)


def test_a_dict_or_an_array_that_does_not_fit_is_refused(model):
    flow = NEW[model.features].iloc[0].to_dict()
    for given, cause in (
        ({name: flow[name] for name in ("rate", "proto")}, "bytes"),
        (flow | {"rate": "fast"}, "no number"),
        (np.zeros((4, 2)), "a column for each"),
    ):
        with pytest.raises(gpu_ids.InputError, match=cause):
            model.predict(given)


def test_scoring_with_a_forest_imports_nothing_that_trains_or_draws(model, tmp_path):
    model.save(tmp_path / "m")
    (tmp_path / "new.csv").write_text(NEW.drop(columns="label").to_csv(index=False))
    done = python("-X", "importtime", "-m", "gpu_ids", "score", "m", "new.csv", cwd=tmp_path)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout.count("\n") == 301 and "pyarrow" in imported
    assert not imported & {"sklearn", "matplotlib", "scipy.stats", "xgboost"}


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@a", " =a", "a;=b", "a\x1b[0m", "a\x9bm"])
@pytest.mark.parametrize("row", [0, 150, 299])
def test_one_risky_cell_among_plain_ones_stays_text(model, cli, name, row):
    model.save("m")
    NEW.assign(flow_id=NEW.flow_id.mask(NEW.index == row, name)).to_csv("new.csv", index=False)
    written = list(csv.DictReader(io.StringIO(cli("score", "m", "new.csv")[1])))[row]["flow_id"]
    assert written.isprintable() and not any(
        part.strip()[0] in "=+-@" for part in written.split(";")
    )

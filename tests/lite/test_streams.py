"""A sensor's flows score the same by every way in, and a live stream loses none in silence."""

import io
import json
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpu_ids
from gpu_ids.data.io import batches
from tests.helpers import start, until
from tests.lite.test_export import exported

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
FIELDS = "ts id.orig_h id.resp_p proto service duration conn_state local_orig history orig_pkts"
FIELDS = FIELDS.split()


def records(rows, seed):
    """Zeek's flows as its JSON has them, without the fields that are unset; and their labels."""
    rng, flows, labels = np.random.default_rng(seed), [], []
    for i in range(rows):
        flow = {
            "ts": 1.7e9 + i,
            "id.orig_h": "10.0.0.1",
            "id.resp_p": 80,
            "proto": ["tcp", "udp"][rng.integers(2)],
            "service": ["http", "dns", None][rng.integers(3)],
            "duration": [rng.integers(1, 999) / 8, None][rng.integers(2)],
            "conn_state": ["SF", "S0"][rng.integers(2)],
            "local_orig": [True, False, None][rng.integers(3)],
            "history": ["ShAd", "ShAD", None][rng.integers(3)],
            "orig_pkts": int(rng.integers(1, 50)),
        }
        signs = flow["service"] is None, flow["local_orig"] is True, flow["history"] == "ShAD"
        labels.append("scan" if sum(signs) + rng.random() > 1.6 else "benign")
        flows.append({key: value for key, value in flow.items() if value is not None})
    return flows, labels


def lines(flows, fields=FIELDS):
    def cell(value):
        return "FT"[value] if isinstance(value, bool) else str(value)

    return "".join("\t".join(cell(flow.get(key, "-")) for key in fields) + "\n" for flow in flows)


def log(flows, fields=FIELDS):
    header = "#separator \\x09\n#fields\t" + "\t".join(fields) + "\n#types\tstring\n"
    return header + lines(flows, fields) + "#close\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, (flows, labels) = tmp_path_factory.mktemp("zeek"), records(500, 0)
    labelled = [flow | {"label": label} for flow, label in zip(flows, labels, strict=True)]
    (folder / "train.log").write_text(log(labelled, [*FIELDS, "label"]))
    exported(folder / "train.log", select="all").save(folder / "model")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return gpu_ids.load_model(folder / "model")


@settings(max_examples=12)
@given(rows=st.integers(1, 8), seed=st.integers(1, 999))
def test_every_way_in_gives_the_same_scores(model, folder, rows, seed):
    flows = records(rows, seed)[0]
    as_json, needed = "".join(json.dumps(flow) + "\n" for flow in flows), model.features
    texts = {
        "a.log": log(flows),
        "a.jsonl": as_json,
        "zeek-cut.tsv": "\t".join(FIELDS) + "\n" + lines(flows),
        "needed.tsv": "\t".join(needed) + "\n" + lines(flows, needed),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    pd.DataFrame(flows).to_parquet(folder / "a.parquet")
    frames = [
        pd.DataFrame(flows),
        pd.read_json(io.StringIO(as_json), lines=True),
        pd.read_csv(folder / "zeek-cut.tsv", sep="\t"),
        pd.DataFrame(flows).reindex(columns=needed),
    ]
    expected = model.predict_proba(folder / "a.log")
    for way in [*(folder / name for name in [*texts, "a.parquet"]), *frames]:
        np.testing.assert_array_equal(model.predict_proba(way), expected)
    for dicts in (
        flows,
        [dict.fromkeys(FIELDS) | flow for flow in flows],
        [{key: flow[key] for key in needed if key in flow} for flow in flows],
        frames[2].to_dict("records"),
    ):
        np.testing.assert_array_equal([model.predict_proba(one)[0] for one in dicts], expected)


def test_letter_case_in_history_changes_the_score(model):
    flow = {
        "proto": "TCP",
        "service": None,
        "local_orig": False,
        "conn_state": "SF",
        "orig_pkts": 3,
    }
    lower, upper = (
        model.predict_proba(flow | {"history": each})[0, 1] for each in ("ShAd", "ShAD")
    )
    assert upper > lower + 0.2


@settings(max_examples=12)
@given(
    orders=st.lists(st.permutations([*FIELDS, "vlan"]), min_size=1, max_size=3),
    block=st.sampled_from([60, 700, 1 << 20]),
)
def test_a_rotated_log_is_followed_by_name(model, folder, orders, block):
    flows = records(6, 1)[0]
    (folder / "rotated.log").write_text("".join(log(flows, each) for each in [FIELDS, *orders]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BLOCK_BYTES", block)
        scores = model.score(folder / "rotated.log").score.tolist()
    assert scores == model.score(pd.DataFrame(flows)).score.tolist() * (1 + len(orders))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stream_speaks_at_once_outlives_bad_lines_and_keeps_its_scores(model, folder, stop):
    flows, out = records(5, 2)[0], folder / f"scores-{stop.name}.csv"
    scoring = start(
        *("score", "model", "--out", out.name),
        cwd=folder,
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    sent = 0
    for text, rows, warning in (
        (log(flows), 5, None),
        ("torn\tline\n" + "x" * (3 << 20) + "\n", 2, "wrong number of cells"),
        (lines([flow | {"orig_pkts": "1,5"} for flow in flows]), 5, "words among numbers"),
        (log(flows, FIELDS[:-1]), 5, "header lacks orig_pkts"),
        (log(flows, ["uid", *FIELDS[::-1]]), 5, None),
    ):
        scoring.stdin.write(text)
        scoring.stdin.flush()
        sent += rows
        until(lambda sent=sent: out.exists() and out.read_text().count("\n") == 1 + sent)
        assert not warning or warning in scoring.stderr.readline()
    scoring.send_signal(stop)
    assert scoring.wait(60) == 128 + stop and "22 flows" in scoring.stdout.read()
    scored, expected = pd.read_csv(out), model.score(pd.DataFrame(flows)).score
    assert scored.verdict[5:17].eq("unreadable").all()
    np.testing.assert_allclose(scored.score.dropna(), [*expected, *expected])


def test_an_application_called_class_is_never_the_label_of_new_flows():
    flows, labels = records(200, 3)
    frame = pd.DataFrame(flows)[["orig_pkts", "proto"]].rename(columns={"proto": "CLASS"})
    model = exported(frame.assign(label=labels), select="list:orig_pkts")
    assert "label" not in model.score(frame)


def test_torn_lines_at_the_start_of_a_stream_do_not_set_its_layout(folder):
    text = "\t".join(FIELDS) + "\n" + "1\t2\n" * 3 + lines(records(1, 2)[0])
    out, _ = start("score", "model", cwd=folder, stdin=subprocess.PIPE).communicate(text)
    assert pd.read_csv(io.StringIO(out)).score.isna().tolist() == [True, True, True, False]

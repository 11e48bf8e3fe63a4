"""The layouts of sensors and of newer data sets: small ones written here, and the public files."""

import json

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from gpu_ids.data.layouts import headers
from gpu_ids.datasets.synthetic import synthetic_flows
from tests.helpers import planted

pytestmark = pytest.mark.usefixtures("time_once")
FLOWS = planted(200, noise=0)
ZEEK = pd.DataFrame(
    {
        "ts": 1.7e9 + FLOWS.index,
        "id.orig_h": "192.0.2.1",
        "id.resp_p": 80,
        "proto": FLOWS.proto,
        "service": np.where(FLOWS.index % 3, None, "dns"),
        "duration": FLOWS.bytes.where(FLOWS.index % 4 > 0),
        "local_orig": FLOWS.rate > -1,
        "label": np.where(FLOWS.label == "benign", "Benign", "Malicious"),
        "detailed-label": FLOWS.label.where(FLOWS.label != "benign"),
    }
).sort_values("label", ascending=False)


def model_of(data):
    run = gpu_ids.bench(data, select=[], models="naive-bayes", folds=2)
    return gpu_ids.export_model(run, select="all", model="naive-bayes", data=data)


@pytest.mark.parametrize("gap", ["\t", "   "])
def test_zeeks_two_forms_hold_the_same_flows(tmp_path, gap):
    cells = (
        ZEEK.assign(local_orig=np.where(ZEEK.local_orig, "T", "F"))
        .astype(object)
        .fillna("-")
        .astype(str)
    )
    rows = [["#fields", *cells], ["#types", *["string"] * 9], *cells.to_numpy().tolist()]
    log = "#separator \\x09\n" + "".join(
        gap.join(["\t".join(r[:-2]), *r[-2:]]) + "\n" for r in rows
    )
    (tmp_path / "conn.log").write_text(f"{log}#close\t2024\n" * 2)
    (tmp_path / "dns.log").write_text("#fields\tquery\tn\n")
    objects = ({k: v for k, v in row.items() if pd.notna(v)} for row in ZEEK.to_dict("records"))
    (file := tmp_path / "as.json").write_text("\n".join(map(json.dumps, objects)))
    tabbed, as_json = gpu_ids.load(tmp_path), gpu_ids.load(file)
    pd.testing.assert_frame_equal(tabbed.X[:200], as_json.X[list(tabbed.X)])
    assert len(tabbed.y) == 400 and set(tabbed.labels) == {"Benign", "dos", "scan"}
    lite = model_of(tabbed)
    assert lite.score(file).score.tolist() == lite.score(tmp_path / "conn.log").score[:200].tolist()


def test_only_suricatas_flow_events_are_flows_and_its_alerts_are_no_feature(tmp_path):
    for name, rows in FLOWS.groupby("label"):
        lines = []
        for row in rows.itertuples():
            flow = {"pkts_toserver": 3, "bytes_toclient": row.bytes, "alerted": row.rate > 0}
            lines += [
                {"flow_id": 1, "event_type": kind, "flow": flow} for kind in ("flow", "alert")
            ]
        (tmp_path / f"{name}.json").write_text("\n".join(map(json.dumps, lines)))
    data = gpu_ids.load(tmp_path, label_from_name=True)
    assert list(data.X) == ["flow.pkts_toserver", "flow.bytes_toclient"] and len(data.y) == 200
    assert sum(origin.set_aside[0].rows for origin in data.origins) == 200


@pytest.mark.parametrize(
    ("line", "labels", "dialect", "features"),
    [
        (
            "2016-07-27 13:00:30,0.1,192.0.2.1,192.0.2.2,1,80,UDP,.A....,0,0,3,99,{}",
            "background dos",
            "UGR'16",
            7,
        ),
        (
            "0.5\thttp" + "\t1" * 11 + "\tSF\t0\t0\t0\t{}\t::1\t1\t::2\t2\t00:00:09\ttcp",
            "1 -1",
            "Kyoto 2006+",
            15,
        ),
    ],
)
def test_a_file_with_no_header_is_known_by_its_values(tmp_path, line, labels, dialect, features):
    (tmp_path / "a.txt").write_text("\n".join(map(line.format, labels.split())))
    data = gpu_ids.load(tmp_path / "a.txt")
    assert (data.origins[0].dialect, data.X.shape[1], data.y.tolist()) == (
        dialect,
        features,
        [0, 1],
    )


def test_cicflowmeter_needs_no_header(tmp_path):
    flows = synthetic_flows(50).assign(**{"Flow ID": "192.0.2.1-192.0.2.2-1-80-6"})
    flows.to_csv(tmp_path / "a.csv", index=False, header=False)
    pd.testing.assert_frame_equal(gpu_ids.load(tmp_path / "a.csv").X, gpu_ids.load(flows).X)


@pytest.mark.parametrize("header", [" ".join(headers.AWS) + "\n", ""])
def test_aws_records_without_data_are_no_flows(tmp_path, header):
    flow = "2 1111 eni-01 192.0.2.3 192.0.2.4 4614 80 6 29 8902 1700000001 1700000059 ACCEPT OK\n"
    empty = "2 1111 eni-01 - - - - - - - 1700000001 1700000059 - NODATA\n"
    (tmp_path / "benign.log").write_text(header + flow * 3 + empty)
    data = gpu_ids.load(tmp_path / "benign.log", label_from_name=True)
    assert len(data.y) == 3 and {"packets", "bytes"} < set(data.X) and "start" in data.excluded


@pytest.mark.parametrize(
    ("name", "flows"),
    [
        ("argus.binetflow.gz", 6725),
        ("nfdump.csv.gz", 4593),
        ("zeek-conn.json.gz", 50),
        ("edge-iiot.csv.gz", 1001),
        ("nfstream.csv.gz", 678),
        ("SqlInjection.pcap.csv.gz", 5245),
        ("suricata-eve.json.gz", 3512),
    ],
)
def test_public_files_of_one_side_are_read_whole_and_scored(shared, tmp_path, name, flows):
    for label in ("benign", "dos"):
        ending = name[name.index(".") :]
        (tmp_path / f"{label}{ending}").write_bytes((shared / "data/other" / name).read_bytes())
    data = gpu_ids.load(tmp_path, label_from_name=True)
    assert len(data.y) == 2 * flows and data.origins[0].dialect != "generic"
    scored = model_of(data).score(shared / "data/other" / name)
    assert len(scored) == flows == scored.score.notna().sum()


def test_no_case_of_a_leak_keeps_a_column_that_tells_the_class(shared):
    """The honest columns of these files are noise."""
    files = sorted(shared.glob("cases/layouts/leak-*"))
    for file in files:
        data = gpu_ids.load(file, benign=["Non-Tor"] * ("darknet" in file.name))
        numbers = data.X.apply(lambda c: c.cat.codes if c.dtype == "category" else c).rank()
        ranks = numbers.drop(columns=["stcpb", "dtcpb"], errors="ignore").groupby(data.y).mean()
        assert (len(data.y), data.y.sum()) == (56, 28) and not (ranks.diff().abs() > 15).any(
            axis=None
        ), file
    assert len(files) == 15

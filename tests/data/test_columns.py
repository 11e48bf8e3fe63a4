"""Labels, identifiers and dialects."""

import pandas as pd
import pytest

import gpu_ids
from gpu_ids.data.names import why_not_a_feature

NEVER = """Flow ID, Source IP,Src Port,Destination Port,dst_ip,Timestamp,Unnamed: 0,id,srcip,sport,
dsport,Stime,IPV4_SRC_ADDR,L4_DST_PORT,FLOW_START_MILLISECONDS,DNS_QUERY_ID,Dataset,SrcAddr,
id.orig_h,attack_cat,Attack,difficulty,Attempted Category,SimillarHTTP,detailed-label,Date,
l4SrcPort,dstPort2,Src Pt,tcp.seq,tcpSeqNum,SrcTCPBase,attackType,isAttack,label2,originp,
portDst,ackNumber"""
ALWAYS = """Protocol,Flow Duration,dst_host_same_src_port_rate,MIN_IP_PKT_LEN,is_sm_ips_ports,
ct_src_dport_ltm,Total TCP Flow Time,dst_host_count,src_bytes,ICMP_IPV4_TYPE,Idle Mean,service,
Subflow Fwd Bytes,traffic_class,support,skip,
ackCount,num1,transportProtocol,IPv,seqGapMean,bad_checksum,src2dst_bytes,timeToLive,
hasIp,samePort"""


def test_identifiers_are_known_by_name_and_features_are_not_mistaken_for_them():
    assert [name for name in NEVER.split(",") if not why_not_a_feature(name)] == []
    assert [name for name in ALWAYS.split(",") if why_not_a_feature(name)] == []


def test_keep_and_drop():
    flows = pd.DataFrame({"Dst Port": [80, 53], "a": 1, "b": 2, "Class": ["Normal", "x"]})
    assert gpu_ids.load(flows).excluded == {"Dst Port": "port"}
    data = gpu_ids.load(flows, keep="destination port", drop=["A"])
    assert (list(data.X), data.excluded) == (["Dst Port", "b"], {"a": "dropped on request"})


@pytest.mark.parametrize(
    ("columns", "options", "labels", "y"),
    [
        ({"Label": [0, 1, 1], "Attack": ["Benign", "DoS", "Theft"]}, {}, "Benign DoS Theft", "011"),
        (
            {"attack_cat": [None, "Worms", "Worms"], "label": [0.0, 1, 1]},
            {},
            "Benign Worms Worms",
            "011",
        ),
        ({"label": ["normal.", "smurf.", "smurf"]}, {}, "normal smurf smurf", "011"),
        (
            {"label": ["Attack", "BENIGN", "attack"], "kind": ["x", "normal", "y"]},
            {},
            "x normal y",
            "101",
        ),
        ({"Attack": ["Attack", "Benign", "Attack"]}, {}, "Attack Benign Attack", "101"),
        ({"is_attack": [True, False, True]}, {}, "True False True", "101"),
        (
            {"tag": ["ok", "fine", "bad"]},
            {"label": "Tag", "benign": ["OK", "fine"]},
            "ok fine bad",
            "001",
        ),
        ({"label": [0, 1, 2]}, {"benign": 1}, "0 1 2", "101"),
    ],
)
def test_labels(columns, options, labels, y):
    data = gpu_ids.load(pd.DataFrame({"bytes": [1, 2, 3], **columns}), **options)
    assert list(data.X) == ["bytes"]
    assert (data.labels.tolist(), data.y.tolist()) == (labels.split(), list(map(int, y)))


def test_every_spelling_of_the_web_attack_dash_is_one_class(tmp_path):
    dashes = [b"\x96", "\ufffd".encode(), "ï¿½".encode(), "–".encode(), b"-"]
    rows = b"".join(b"1,Web Attack " + dash + b" XSS\n" for dash in dashes)
    (tmp_path / "a.csv").write_bytes(b"n,Label\n1,BENIGN\n" + rows)
    assert set(gpu_ids.load(tmp_path / "a.csv").labels) == {"BENIGN", "Web Attack - XSS"}


def test_a_repeated_name_is_dropped_only_if_its_values_repeat_too(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,a,b,label\n1,2,1,3,benign\n")
    data = gpu_ids.load(tmp_path / "a.csv")
    assert (list(data.X), data.excluded) == (["a", "b", "b.1"], {"a.1": "repeats a"})


@pytest.mark.parametrize(
    "first", ["", ",".join(map(str, range(43))) + "\n"], ids=["bare", "numbered"]
)
def test_nsl_kdd_needs_no_header(tmp_path, first):
    row = "9,tcp,http,SF," + "0," * 37
    (tmp_path / "a.txt").write_text(f"{first}{row}normal,21\n{row}neptune,3\n")
    data = gpu_ids.load(tmp_path / "a.txt")
    assert data.X.shape == (2, 41) and data.X.duration.tolist() == [9, 9]
    assert data.excluded == {"difficulty": "second label"} and data.y.tolist() == [0, 1]


def test_a_headerless_file_may_end_its_lines_with_a_separator(tmp_path):
    (tmp_path / "a.txt").write_text("9,tcp,http,SF," + "0," * 37 + "normal.,\n")
    assert gpu_ids.load(tmp_path / "a.txt").X.shape == (1, 41)


@pytest.mark.parametrize(
    ("path", "rows", "attacks", "features", "classes"),
    [
        ("nsl-kdd/KDDTrain+.txt", 125_973, 58_630, 41, 23),
        ("nsl-kdd/KDDTest+.txt", 22_544, 12_833, 41, 38),
        ("cicids2017/all-days-12000.csv", 12_000, 2_027, 51, 7),
        ("cicids2017/friday-ddos-5000.csv", 5_000, 3_800, 77, 2),
        ("cicids2017/friday-benign-head-5000.csv", 5_000, 0, 77, 1),
        ("cicids2017/mixed-1000.csv", 1_000, 188, 76, 10),
        ("cicids2017/web-attacks.csv", 10_180, 2_180, 76, 4),
        ("cicids2017-improved", 25_127, 22_627, 82, 16),
        ("cse-cic-ids2018", 7_984, 2_466, 77, 15),
        ("cic-ddos2019", 2_000, 1_569, 77, 2),
        ("netflow", 278_781, 277_496, 38, 5),
    ],
)
def test_public_files_have_their_published_counts(shared, path, rows, attacks, features, classes):
    data = gpu_ids.load(shared / "data" / path)
    assert (data.X.shape, data.y.sum(), data.labels.nunique()) == (
        (rows, features),
        attacks,
        classes,
    )

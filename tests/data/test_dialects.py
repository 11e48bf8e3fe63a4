"""Each public layout and its quirks, on small files written here."""

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from gpu_ids.data.columns.clock import seconds_of
from gpu_ids.data.names import _SPELLINGS, column_key
from gpu_ids.datasets.synthetic import COLUMNS, synthetic_flows

JAVA = synthetic_flows(40).assign(**{"Flow ID": "a-b"})
IDS = ["Flow ID", "Src IP", "Src Port", "Dst IP"]
OLDER = {
    name: " " + _SPELLINGS.get(column_key(name), name).split(" ")[-1]
    for name in COLUMNS
    if column_key(name) in _SPELLINGS
}
Y2017 = JAVA.assign(**{"Fwd Header Length.1": JAVA["Fwd Header Len"]}).rename(
    columns=OLDER | {"Fwd Header Len": "Fwd Header Length"}
)
PORT = JAVA[
    ["Src IP", "Flow Duration", "Flow Byts/s", "Flow IAT Mean", "Init Fwd Win Byts", "Label"]
].rename(columns=column_key)
NETFLOW = pd.DataFrame(
    {"IPV4_SRC_ADDR": "10.0.0.1", "L4_DST_PORT": 80, "PROTOCOL": [6, 17], "L7_PROTO": [7.0, 5.126]}
    | {
        "IN_BYTES": 2.75e27,
        "OUT_BYTES": 1e300,
        "TCP_FLAGS": 2,
        "Label": [0, 1],
        "Attack": ["Benign", "DoS"],
    }
)
V2 = NETFLOW.assign(CLIENT_TCP_FLAGS=2, DNS_QUERY_ID=9, Dataset="x")
UNSW = pd.DataFrame(
    {"id": [1, 2], "service": ["-", "dns"], "sbytes": 1, "ct_state_ttl": 0}
    | {"attack_cat": ["Normal", "Worms"], "label": [0, 1]}
)


@pytest.fixture
def load(tmp_path):
    def load(frame, **saving):
        frame.to_csv(tmp_path / "a.csv", index=False, **saving)
        return gpu_ids.load(tmp_path / "a.csv")

    return load


@pytest.mark.parametrize(
    ("dialect", "frame", "features"),
    [
        ("CICFlowMeter, Java", JAVA, 77),
        ("CSE-CIC-IDS2018", JAVA.drop(columns=IDS), 77),
        ("combined DDoS set", JAVA.reset_index(names=""), 77),
        ("CICIDS2017", Y2017, 77),
        ("CICIDS2017", Y2017.iloc[:, 7:], 76),
        (
            "CICIDS2017, cleaned export",
            JAVA.iloc[:, 7:].rename(columns={"Label": "Attack Type"}),
            76,
        ),
        ("CIC-DDoS2019", Y2017.assign(SimillarHTTP=["x.org/a", *[0] * 39], Inbound=1), 77),
        (
            "CICIDS2017, corrected",
            JAVA.assign(id=1, fwd_rst_flags=0, icmp_code=-1, attempted_category=-1),
            79,
        ),
        ("CICFlowMeter, Python port", PORT, 4),
        ("NetFlow v1", NETFLOW, 5),
        ("NetFlow v2", V2, 6),
        (
            "NetFlow v3",
            V2.assign(FLOW_START_MILLISECONDS=1, FLOW_END_MILLISECONDS=2, SRC_TO_DST_IAT_MIN=0),
            7,
        ),
        ("UNSW-NB15", UNSW, 3),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_layout_is_recognised_and_only_its_features_are_kept(load, dialect, frame, features):
    data = load(frame, encoding="utf-8-sig", lineterminator="\r\n")
    assert (data.origins[0].dialect, data.X.shape[1]) == (dialect, features)
    assert not data.labels.isin(["0", "1"]).any()


def test_netflow_codes_are_nominal_and_huge_values_survive(load):
    data = load(V2)
    assert list(data.X.select_dtypes("category")) == [
        "PROTOCOL",
        "L7_PROTO",
        "TCP_FLAGS",
        "CLIENT_TCP_FLAGS",
    ]
    assert data.X.iloc[0].tolist()[2:4] == [2.75e27, 1e300]


def test_raw_unsw_parts_have_no_header_and_name_only_the_attacks(tmp_path):
    def row(port, protocol, category, label, service="-"):
        return (
            f"10.0.0.1,{port},10.0.0.2,53,{protocol},CON,{'1,' * 7}{service},{'2,' * 25} ,"
            f"{'3,' * 7}{category},{label}\n"
        )

    rows = (
        row("0x000b", "arp", "", 0),
        row(1, "udp", " Backdoors ", 1),
        row(2, "tcp", "Backdoor", 1, "dns"),
    )
    (tmp_path / "a.csv").write_text("".join(rows))
    data = gpu_ids.load(tmp_path / "a.csv")
    assert data.origins[0].dialect == "UNSW-NB15, raw" and data.X.shape == (3, 41)
    assert data.y.tolist() == [0, 1, 1] and data.labels.nunique() == 2
    assert data.X.service.tolist() == ["-", "-", "dns"]


def test_attempted_attacks_are_benign_unless_the_user_says_otherwise():
    flows = pd.DataFrame({"n": 1, "Label": ["BENIGN", "Botnet - Attempted", "Botnet"]})
    assert gpu_ids.load(flows).y.tolist() == [0, 0, 1]
    assert gpu_ids.load(flows, benign="benign").y.tolist() == [0, 1, 1]


def test_minus_one_and_overflowed_lengths_are_kept(load):
    data = load(JAVA.assign(**{"Init Bwd Win Byts": -1, "Fwd Header Len": -212_543_795_000}))
    assert data.X[["Init Bwd Win Byts", "Fwd Header Len"]].iloc[0].tolist() == [
        -1,
        -212_543_795_000,
    ]


def test_flows_dated_1970_keep_their_row_and_lose_their_times(load):
    flows = JAVA.copy()
    flows.loc[3, ["Timestamp", "Flow Duration"]] = "10/01/1970 03:04:26", -9e11
    data = load(flows)
    assert (
        np.isnan(data.X["Flow Duration"][3])
        and data.X["Tot Fwd Pkts"][3] == JAVA["Tot Fwd Pkts"][3]
    )
    assert data.origins[0].corrupt["Flow Duration"] == 1
    for same in (flows, flows.astype({"Timestamp": "category"})):
        pd.testing.assert_frame_equal(gpu_ids.load(same).X, data.X)
    assert np.isnan(seconds_of(data.clocks)).nonzero()[0].tolist() == [3]


def test_a_2017_model_is_tested_on_2018_names_and_the_rest_are_listed(load):
    train, test = (
        load(Y2017.drop(columns=" init_win_bytes_backward")),
        load(JAVA.drop(columns="Idle Min")),
    )
    run = gpu_ids.bench(train, test=test, select=[], models="knn:k=1", repeats=1)
    assert len(run.info["features"]) == 75 and run.results.accuracy[0] == 1
    assert [note.split(": ")[1] for note in run.info["notes"]] == ["Idle Min", "Init Bwd Win Byts"]


def test_the_python_ports_flows_are_not_mixed_with_javas(load):
    with pytest.raises(gpu_ids.InputError, match="Python port"):
        gpu_ids.bench(load(PORT), test=load(JAVA))


@pytest.mark.parametrize(
    ("cic", "times", "gaps"),
    [
        (
            True,
            ["7/7/2017 11:59", "7/7/2017 12:30", "7/7/2017 3:56", "8/7/2017 8:00"],
            [31, 206, 964],
        ),
        (
            True,
            ["01/03/2018 01:00:00", "02/03/2018 01:00:00", "02/03/2018 02:00:00 PM"],
            [1440, 60],
        ),
        (
            True,
            ["03/12/2023 12:30:00 AM", "03/12/2023 09:30:00 AM", "03/12/2023 12:30:00 PM"],
            [540, 180],
        ),
        (True, ["2018-12-01 03:00:00.5", "2018-12-01 13:00:00.5"], [600]),
        (False, ["1/31/2020 3:00", "2/1/2020 3:00"], [1440]),
        (False, ["31.01.2020 03:00", "01.02.2020 14:00"], [2100]),
        (False, ["2020-01-31T03:00:00+01:00", "31 Jan 2020 03:00"], [60]),
        (False, [1_600_000_000_000, 1_600_000_060_000], [1]),
        (True, ["03/12/2023 09:30:00", "03/12/2023 02:30:00"], "no AM or PM"),
        (False, ["01/02/2020 03:00", "02/01/2020 03:00"], "the day or the month"),
    ],
)
def test_times_in_minutes_apart(load, cic, times, gaps):
    base = JAVA if cic else JAVA[["Idle Min", "Label"]]
    (clock,) = load(base[: len(times)].assign(Timestamp=times, Label="BENIGN")).clocks
    if isinstance(gaps, str):
        with pytest.raises(gpu_ids.InputError, match=gaps):
            seconds_of([clock])
    else:
        assert (np.diff(seconds_of([clock])) / 60).tolist() == gaps


def test_every_public_file_with_both_sides_runs_with_no_option(shared):
    known = "cic-ddos2019 cicids2017 cse-cic-ids2018 netflow nsl-kdd".split()
    files = [file for folder in known for file in (shared / "data" / folder).iterdir()]
    for path in (
        *(f for f in files if "benign-head" not in f.name),
        shared / "data/cicids2017-improved",
        *(
            file
            for name in ("iot23", "bot-iot", "luflow")
            for file in shared.glob(f"data/other/{name}*")
        ),
    ):
        run = gpu_ids.bench(path, select=[], models="naive-bayes", folds=2)
        assert set(run.results.status) == {"ok"}, path
        assert all(file["dialect"] != "generic" for file in run.info["data"]["files"]), path


def test_nsl_kdds_arff_and_text_hold_the_same_flows(shared, nsl_kdd):
    arff = gpu_ids.load(shared / "data/nsl-kdd/KDDTest+.arff")
    np.testing.assert_array_equal(arff.y, nsl_kdd[1].y)
    pd.testing.assert_frame_equal(arff.X, nsl_kdd[1].X)


def test_every_real_2017_feature_has_its_2018_name(shared):
    old, new = (
        gpu_ids.load(shared / "data" / f).X
        for f in ("cicids2017/friday-ddos-5000.csv", "cse-cic-ids2018/mixed-1000.csv")
    )
    assert list(map(column_key, old)) == list(map(column_key, new))


@pytest.mark.parametrize(
    "name", ["java-2018-02", "java-v4-2023", "python-port-2022", "python-port-2024"]
)
def test_real_captures_without_labels_are_not_taken_for_attacks(shared, name):
    with pytest.raises(gpu_ids.InputError, match=r"no (flow has a )?label"):
        gpu_ids.load(shared / f"data/cicflowmeter/{name}.csv")

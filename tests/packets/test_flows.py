"""The meter's flows and features, against the Java tool's output and a plain Python version."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from gpu_ids.data.io import metering
from gpu_ids.data.io.sources import Source
from gpu_ids.packets import meter
from gpu_ids.packets.features import FEATURES
from gpu_ids.packets.synthetic import synthetic_capture
from tests.packets.reference import reference_flows
from tests.packets.writing import SECOND, START, SYN, Packet, frames, pcap, random_traffic

CAPTURES = "ftp nmap-syn skype ssh-brute-force syn-flood video-app waze webex zoom".split()
ORDER = ["Timestamp", "Src IP", "Src Port", "Dst IP", "Dst Port", "Protocol", "Total Fwd Packet"]


def assert_same_flows(ours, theirs, columns):
    ours, theirs = (
        flows.sort_values(ORDER, kind="stable").reset_index(drop=True)[columns]
        for flows in (ours, theirs)
    )
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, rtol=1e-11, atol=1e-9)


@pytest.mark.parametrize("name", CAPTURES)
def test_every_feature_equals_the_java_tools(shared, name):
    ours = gpu_ids.extract(shared / f"data/captures/{name}.pcap.gz")
    java = pd.read_csv(shared / f"data/captures/{name}.csv.gz", parse_dates=["Timestamp"])
    common = [column for column in java if column in ours]
    assert common == list(ours.columns.drop("Total TCP Flow Time")) and len(common) == 7 + 82
    assert_same_flows(ours[~ours["Src IP"].str.contains(":")], java, common)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("first_capacity", [4, 1 << 16])
def test_closing_flows_on_time_changes_no_row(extract, monkeypatch, seed, first_capacity):
    monkeypatch.setattr(meter, "_FIRST_CAPACITY", first_capacity)
    packets = random_traffic(np.random.default_rng(seed), 4000, disorder=seed % 2 * 2 * SECOND)
    flows, counts = extract(pcap(frames(packets)))
    expected = reference_flows(packets)
    assert set(FEATURES) <= set(expected) and (expected["Total TCP Flow Time"] > 240e6).any()
    assert_same_flows(flows, expected, list(expected))
    assert (counts.packets, counts.flows, counts.closed_early) == (4000, len(expected), 0)


def test_joined_captures_whose_clock_goes_back_give_the_java_tools_rows(extract):
    rng = np.random.default_rng(5)
    packets = random_traffic(rng, 1500) + random_traffic(rng, 1500)
    expected = reference_flows(packets)
    assert (expected["Flow IAT Min"] < -120e6).any()
    assert_same_flows(extract(pcap(frames(packets)))[0], expected, list(expected))


def test_the_definitions_of_2017(tmp_path):
    packets = random_traffic(np.random.default_rng(6), 3000)
    (tmp_path / "a.pcap").write_bytes(pcap(frames(packets)))
    expected = reference_flows(packets, as_in_2017=True)
    (table,) = metering.MeteredCapture(Source(tmp_path / "a.pcap"), True).tables(list(expected))
    assert_same_flows(table.to_pandas(), expected, list(expected))


def test_the_corrected_data_set_follows_the_definitions_of_2017(shared):
    flows = pd.concat(map(pd.read_csv, (shared / "data/cicids2017-improved").iterdir()))
    packets = flows["Total Fwd Packet"] + flows["Total Bwd packets"]
    assert (flows["Subflow Bwd Bytes"] == flows["Total Length of Bwd Packet"] // packets).all()
    udp = flows[flows.Protocol == 17]
    assert (udp["Fwd Act Data Pkts"] == udp["Total Fwd Packet"] - 1).all()


def test_any_subset_of_the_features_gives_the_same_values(extract, monkeypatch):
    monkeypatch.setattr(meter, "_FIRST_CAPACITY", 64)
    rng = np.random.default_rng(7)
    data = pcap(frames(random_traffic(rng, 2000)))
    full, _ = extract(data)
    subsets = [[name] for name in FEATURES]
    subsets += [rng.choice(list(FEATURES), 6, replace=False).tolist() for _ in range(10)]
    for subset in subsets:
        few, _ = extract(data, features=subset)
        assert len(few.columns) == 7 + len(subset)
        pd.testing.assert_frame_equal(few, full[few.columns], check_exact=True)


def test_regular_gaps_keep_their_small_deviation(extract):
    times = START + np.cumsum([0, 30 * SECOND, 30 * SECOND + 1, 30 * SECOND - 1])
    flows, _ = extract(pcap(frames(map(Packet, times.tolist()))))
    assert flows["Flow IAT Std"].item() == pytest.approx(1, rel=1e-12)


def test_an_icmp_message_starts_a_flow_if_its_type_and_code_are_both_new(extract):
    messages = [(8, 0), (0, 0), (3, 1), (3, 3)]
    packets = [
        Packet(START + i, source_port=kind << 8 | code, protocol=1)
        for i, (kind, code) in enumerate(messages)
    ]
    flows, _ = extract(pcap(frames(packets)))
    columns = ["ICMP Type", "ICMP Code", "Total Fwd Packet", "Src Port", "Protocol"]
    assert flows[columns].to_numpy().tolist() == [[8, 0, 2, 0, 1], [3, 1, 2, 0, 1]]


def test_past_the_limit_the_oldest_flows_are_closed_early_and_counted(extract, monkeypatch):
    monkeypatch.setattr(metering, "Meter", lambda definitions: meter.Meter(definitions, 100))
    flood = [Packet(START + i, source_port=1000 + i, flags=SYN) for i in range(300)]
    answer = flood[0].reply(time=START + 400, flags=16)
    flows, counts = extract(pcap(frames([*flood, answer])))
    assert flows["Src Port"].tolist() == [*range(1000, 1300), 1000]  # with its old orientation
    assert counts.closed_early == 225 and "225 flows closed early" in str(counts)


def test_memory_does_not_follow_the_length_of_the_capture(tmp_path, monkeypatch):
    monkeypatch.setattr(meter, "_FIRST_CAPACITY", 1024)
    made = []
    monkeypatch.setattr(
        metering, "Meter", lambda names: made.append(meter.Meter(names, 4096)) or made[-1]
    )
    minute = synthetic_capture(300)
    records = np.frombuffer(minute, np.uint8, offset=24).reshape(-1, 70)

    def peak(copies):
        with (tmp_path / "long.pcap").open("wb") as file:
            file.write(minute[:24])
            for copy in range(copies):
                later = records.copy()
                later[:, :4] = (records[:, :4].copy().view("<u4") + 1000 * copy).view(np.uint8)
                file.write(later)
        tracemalloc.start()
        done = gpu_ids.extract(tmp_path / "long.pcap", out=tmp_path / f"{copies}.parquet")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        (counts,) = done.captures.values()
        assert counts.flows >= 300 * copies and not counts.closed_early
        return most

    peak(1)
    assert peak(150) < peak(15) + (3 << 20)
    assert made[-1]._capacity == 1024

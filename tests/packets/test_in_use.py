"""Captures in ``extract``, ``load``, ``bench`` and ``score``: labels, meters and the saving."""

import gzip
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from gpu_ids import InputError
from gpu_ids.packets.features import AS_IN_2017
from tests.packets.writing import ACK, RST, SECOND, START, SYN, Packet, frames, pcap

QUICK = {"select": "info-gain:k=3", "models": "decision-tree", "folds": 2, "margin": 0.05}
QUICK["fpr_margin"] = 0.05
TREE = {"select": "all", "model": "decision-tree"}


def browsing(seed, flows=400, start=START):
    rng = np.random.default_rng(seed)
    packets = []
    for i in range(flows):
        first = Packet(start + i * 100_000, f"10.0.1.{i % 50}", 30000 + i, flags=SYN)
        packets += [first, first.reply(time=first.time + 90, flags=SYN | ACK, window=65535)]
        for j, length in enumerate(rng.integers(100, 1400, rng.integers(2, 6)).tolist()):
            packets.append(first.reply(time=first.time + 999 * (j + 1), flags=ACK, length=length))
    return packets


def scanning(seed, flows=400, start=START):
    delays = np.random.default_rng(seed).integers(20, 5000, flows).tolist()
    probes = [
        Packet(start + i * 100_000, "10.6.6.6", 555, "10.0.0.1", i, flags=SYN) for i in range(flows)
    ]
    resets = [
        probe.reply(time=probe.time + delay, flags=RST | ACK)
        for probe, delay in zip(probes, delays, strict=True)
    ]
    return probes + resets


def write(path, packets):
    Path(path).write_bytes(pcap(frames(sorted(packets))))
    return path


@pytest.fixture
def captures(tmp_path, monkeypatch, time_once, no_charts):
    monkeypatch.chdir(tmp_path)
    write("mixed.pcap", browsing(2, 30) + scanning(3, 20))
    return [write("benign.pcap", browsing(0)), write("scan.pcap", scanning(1))]


def model_of(flows, **options):
    run = gpu_ids.bench(flows, select=[], models="decision-tree", folds=2, repeats=1, **options)
    return gpu_ids.export_model(run, **TREE, data=flows)


def test_from_two_captures_to_a_model_that_scores_a_third(captures):
    run = gpu_ids.bench(captures, label_from_name=True, out="run", **QUICK)
    assert run.facts.data.classes == {"benign": 400, "scan": 400}
    saved = gpu_ids.load_run("run").recommendation.meter
    assert not saved.synthetic and 88 <= saved.bytes_per_flow < 200 < saved.bytes_per_flow_full
    assert "measured on your captures" in Path("run/report.html").read_text()

    model = gpu_ids.export_model("run", out="lite.model")
    scored = model.score("mixed.pcap")
    assert ((scored.verdict == "attack") == (scored["Src IP"] == "10.6.6.6")).all()
    for features in ("run", "lite.model", run, model, ",".join(model.features).upper()):
        few = gpu_ids.extract("mixed.pcap", features=features)
        assert set(few.columns[7:]) == set(model.features)
        assert model.score(few).score.equals(scored.score)


@pytest.mark.parametrize("name", ["flows.csv", "flows.csv.gz", "flows.parquet"])
def test_a_capture_loads_as_its_extracted_flows_do(captures, name):
    done = gpu_ids.extract(captures, out=name, label_from_name=True)
    assert done.labels == {"benign": 400, "scan": 400}
    direct, written = gpu_ids.load(captures, label_from_name=True), gpu_ids.load(name)
    pd.testing.assert_frame_equal(direct.X, written.X)
    assert direct.excluded == written.excluded and direct.extractors == written.extractors
    with pytest.raises(InputError, match="it exists"):
        gpu_ids.extract(captures, out=name)


def test_a_few_extracted_features_still_show_their_meter(captures):
    features = "Flow Duration,Tot Bwd Pkts,rst_flag_count"
    gpu_ids.extract(captures, out="few.csv", features=features, label_from_name=True)
    assert model_of("few.csv").predict("mixed.pcap").sum() == 20
    with pytest.raises(InputError, match="Did you mean 'Flow Duration'"):
        gpu_ids.extract(captures, features="Flow Duraton")


def test_flows_from_the_meter_are_timed_on_synthetic_packets_and_others_not_at_all(captures):
    flows = gpu_ids.extract(captures, label_from_name=True)
    assert gpu_ids.bench(flows, **QUICK).recommendation.meter.synthetic
    advice = gpu_ids.bench(flows.drop(columns=["ICMP Code"]), **QUICK).recommendation
    assert advice.outcome == "reduce" and advice.meter is None


def test_a_capture_that_is_dated_1970_keeps_its_durations(tmp_path):
    files = [write(tmp_path / "benign.pcap", browsing(0, 9, start=5)), tmp_path / "scan.pcap"]
    write(files[1], scanning(0, 9, start=5))
    gpu_ids.extract(files, out=tmp_path / "flows.csv", label_from_name=True)
    for data in (gpu_ids.load(files, label_from_name=True), gpu_ids.load(tmp_path / "flows.csv")):
        assert (data.X["Flow Duration"] > 0).all()


def test_a_capture_needs_labels_to_be_studied(captures):
    with pytest.raises(InputError, match=r"no labels.*--label-rules"):
        gpu_ids.load(captures)


def test_rules_are_not_ignored_on_flow_files(captures):
    gpu_ids.extract(captures, out="flows.csv", label_from_name=True)
    Path("rules.csv").write_text("label,src_ip\nscan,10.6.6.6")
    for function in (gpu_ids.load, model_of("flows.csv").evaluate):
        with pytest.raises(InputError, match="labels packet captures"):
            function("flows.csv", label_rules="rules.csv")


def test_a_sample_of_a_folder_of_captures_and_a_split_by_time(captures):
    Path("day").mkdir()
    write("day/link.pcap1", browsing(0) + scanning(1))
    Path("day/rules.csv").write_text("label,src_ip\nscan,10.6.6.6\n")
    options = {"label_rules": "day/rules.csv", "sample": 300, "split": "time"}
    run = gpu_ids.bench("day", select=[], models="decision-tree", repeats=1, **options)
    assert run.facts.data.classes == {"BENIGN": 150, "scan": 150}
    assert run.facts.files[0].packets.flows == 800 and run.summary.attack_recall.item() == 1


@pytest.mark.parametrize(
    ("rules", "matched"),
    [
        ("label,src_ip\nscan,10.6.6.6", 20),
        ("label,dst_ip\nscan,10.6.6.6", 20),  # either way round
        ("Attacks of Monday\n\nLABEL;Attacker;Victim;Port\n;;;\nscan;10.6.0.0/16;*;5-9", 5),
        ("label,src_ip,src_port\nscan,10.6.6.6,7", 0),  # 7 is the other end's port
        ("label,protocol\nscan,UDP", 0),
        ("label,src_ip\nscan,::a06:606", 0),
        ("label,src_ip\nbenign,10.0.1.0/24\nscan,", 20),
        ("label,ip,start,end\nscan,10.6.6.6,2020-09-13 12:26:41,2020-09-13 12:26", 10),
        ("label,ip,end\nscan,10.6.6.6,2020/9/13 9:26:40-03:00", 10),
        ("label,ip,start,end\nscan,10.6.6.6,1600000000.5,2020-09-13", 15),
    ],
)
def test_label_rules(captures, rules, matched):
    Path("rules.csv").write_text(rules, "utf-8-sig")
    flows = gpu_ids.extract("mixed.pcap", label_rules="rules.csv")
    assert (flows.Label == "scan").sum() == matched
    notes = " ".join(flows.attrs["extraction"].notes)
    assert ("began between 2020-09-13 12:26:40 and" in notes) == (matched == 0)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("label,sorce_ip\nscan,10.6.6.6", "no rule has 'sorce_ip'"),
        ("label,src_ip\nscan,10.6.6", "line 2: '10.6.6' is not an address"),
        ("label,start\nscan,03/07/2017 9:20", "is not a time such as"),
        ("label,start\nscan,2017-07-03 2:20 PM", "is not a time such as"),
        ("label,start,end\nscan,2017-07-03 11:20,2017-07-03 1:20", "ends before it starts"),
        ("label,port\nscan,70000", "not a port"),
        ("label,port\n,80", "has no label"),
        ("label,port\nscan,80,443", "under no heading"),
        ("scan,10.6.6.6", "must have a header"),
    ],
)
def test_bad_label_rules_are_refused_with_their_line(captures, rules, words):
    Path("rules.csv").write_text(rules)
    with pytest.raises(InputError, match=words):
        gpu_ids.load("mixed.pcap", label_rules="rules.csv")


def test_rules_that_label_nothing_explain_a_study_of_one_class(captures):
    Path("rules.csv").write_text("label,start\nscan,2020-09-13 15:26")
    with pytest.raises(InputError, match=r"line 2 \(scan\) of rules.csv.*UTC"):
        gpu_ids.bench("mixed.pcap", label_rules="rules.csv")


def test_score_gives_metrics_by_rules_and_counts_the_packets(captures, cli):
    model_of(captures, label_from_name=True).save("lite.model")
    Path("rules.csv").write_text("label,src_ip\nscan,10.6.6.6")
    Path("cut.pcap").write_bytes(Path("mixed.pcap").read_bytes()[:-5])
    status, out, _ = cli(*"score lite.model cut.pcap --label-rules rules.csv --out s.csv".split())
    assert status == 0 and "the capture is truncated" in out and "100.00%" in out


def test_a_label_that_looks_like_a_formula_stays_text(captures):
    shutil.copy("scan.pcap", "=cmd,x.pcap")
    gpu_ids.extract("=cmd,x.pcap", out="flows.csv", label_from_name=True)
    assert set(pd.read_csv("flows.csv").Label) == {"'=cmd,x"}


@pytest.mark.parametrize(
    ("flows", "words"),
    [
        ("cicids2017/mixed-1000.csv", "the original CICFlowMeter"),
        ("cse-cic-ids2018/mixed-1000.csv", "the original CICFlowMeter"),
        ("nsl-kdd/KDDTest+.txt", "NSL-KDD flows"),
    ],
)
def test_a_model_from_another_meter_is_refused(captures, shared, flows, words):
    model = model_of(gpu_ids.load(shared / "data" / flows, sample=500))
    with pytest.raises(InputError, match=f"{words}.*miss attacks in silence"):
        model.score("mixed.pcap")
    with pytest.raises(InputError):
        model.score(gpu_ids.extract("mixed.pcap"))
    with pytest.raises(InputError, match=r"learn that difference|same kind"):
        gpu_ids.load([shared / "data" / flows, "benign.pcap"], label_from_name=True)


def test_a_model_from_the_corrected_data_set_gets_the_values_that_it_learned(captures, shared):
    files = [shared / f"data/cicids2017-improved/{name}-2500.csv.gz" for name in CLASSES]
    model = model_of(files)
    scored = model.score(shared / "data/captures/nmap-syn.pcap.gz")
    assert (scored.verdict == "attack").sum() >= 15

    suited = gpu_ids.extract("benign.pcap", features=model)
    assert set(suited["Bwd Init Win Bytes"]) == {1000}  # the last window, and not the first
    assert model.score(suited).score.equals(model.score("benign.pcap").score)
    for flows, is_noted in ((suited, False), (gpu_ids.extract("benign.pcap"), True)):
        notes = " ".join(model.scorer(flows).notes())
        assert ("score the capture itself" in notes) == is_noted


CLASSES = ("benign", "portscan")


def test_no_feature_tells_the_corrected_data_set_from_flows_that_join_it(captures, shared):
    public = shared / "data/cicids2017-improved/portscan-2500.csv.gz"
    Path("rules.csv").write_text("label,src_ip\nscan,10.6.6.6")
    joined = gpu_ids.load([public, "benign.pcap"], label_rules="rules.csv")
    assert set(joined.X["Bwd Init Win Bytes"][joined.y == 0]) == {1000}
    gpu_ids.extract("benign.pcap", out="own.csv", label_from_name=True)
    assert set(AS_IN_2017) <= set(gpu_ids.load([public, "own.csv"]).excluded)


def test_a_live_capture_is_scored_as_flows_end_and_none_is_lost_at_a_signal(captures):
    model_of(captures, label_from_name=True).save("lite.model")
    command = [sys.executable, "-m", "gpu_ids", "score", "lite.model", "-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as scoring:
        # The scan has 1.5 s left to run when the link goes silent; the browsing has two minutes.
        later = browsing(0, 3, start=START + round(123.5 * SECOND))
        scoring.stdin.write(pcap(frames(sorted(scanning(0, 2) + later))))
        scoring.stdin.flush()
        lines = [scoring.stdout.readline() for _ in range(3)]
        assert all(b'"attack"' in line for line in lines[1:])
        scoring.send_signal(signal.SIGTERM)
        assert scoring.stdout.read().count(b'"benign"') == 3
        assert b"5 flows; 2 flagged" in scoring.stderr.read()
    assert scoring.returncode == 128 + signal.SIGTERM


def test_the_tutorial(cli, shared):
    page = (Path(__file__).parents[2] / "docs/captures.md").read_text()
    tutorial = page[page.index("## From two captures") : page.index("## extract")]
    write("benign.pcap", browsing(0))
    write("ssh-brute-force.pcap", scanning(0))
    flood = gzip.decompress((shared / "data/captures/syn-flood.pcap.gz").read_bytes())
    Path("new.pcap").write_bytes(flood)
    commands = re.findall(r"(?m)^gpu-ids (.*)", tutorial)
    assert [command.split()[0] for command in commands] == ["bench", "export", "score"]
    for command in commands:
        assert cli(*shlex.split(command))[0] == 0
    assert len(pd.read_csv("alarms.csv")) == 1870

"""Leaks are known by their values whatever they are called, and labels by what they mean."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from gpu_ids import InputError
from gpu_ids.data.columns.clock import seconds_of
from gpu_ids.pipeline.table import build_table
from gpu_ids.report.text.command import command
from tests.helpers import planted

N = 400
FLOWS = planted(N, noise=0, gap=1)
ATTACK, RNG = (FLOWS.label != "benign").to_numpy(), np.random.default_rng(0)
SECONDS = 1.6e9 + RNG.integers(86400, size=N)
SOME = RNG.random(N) < 0.3

CLOCKS = {
    "seconds": SECONDS,
    "milliseconds": SECONDS * 1e3 + 7,
    "nanoseconds": SECONDS * 1e9,
    "short of digits": np.where(SOME, SECONDS * 1e4, SECONDS * 1e6),
    "text": pd.to_datetime(SECONDS, unit="s").strftime("%d %b %Y %H:%M:%S"),
}
LEAKS = CLOCKS | {
    "a clock among zeros": np.where(SOME, SECONDS * 1e6, 0),
    "two captures": np.where(ATTACK, SECONDS, SECONDS + 2e8),
    "spreadsheet days": SECONDS / 86400 + 25569,
    "two addresses": np.where(SOME, "10.0.0.1", "10.0.0.2"),
    "addresses and dashes": np.where(SOME, "fe80::1", "-"),
    "addresses like thousands": np.where(SOME, "192.168.100.101", "192.168.100.102"),
    "hardware addresses": np.where(SOME, "00-00-5E-00-53-01", "00-00-5E-00-53-02"),
    "addresses as numbers": np.where(SOME, 134744072, 0xC0A80005) + RNG.integers(3, size=N),
    "counter": np.arange(N) + 5000,
    "shuffled counter": RNG.permutation(N),
    "thinned counter": np.cumsum(RNG.integers(1, 90, N)),
    "copy": ATTACK.astype(int),
    "inverse": ~ATTACK,
    "yes or no": np.where(ATTACK, "yes", "no"),
    "empty on benign rows": np.where(ATTACK, RNG.choice(["a", "b"], N), None),
}
HONEST = {
    "weight": RNG.lognormal(np.log(1.2e9), 0.3, N).round(),
    "in_bytes": RNG.normal(1.5e9, 1e6, N).round(),
    "link": RNG.choice([0, 1e9], N),
    "ttl": np.where(ATTACK, 254, 64),
    "nearly": (ATTACK ^ (RNG.random(N) < 0.03)).astype(int),
    "SYN Flag Count": ATTACK.astype(int),
    "service": np.where(ATTACK, "telnet", "http"),
    "duration": np.sort(RNG.integers(10**7, size=N)),
    "window": RNG.integers(65536, size=N),
    "version": RNG.choice(["1.2.3", "2.0.1"], N),
}


@pytest.mark.parametrize("kind", LEAKS)
@pytest.mark.parametrize("name", ["zork", "pktCounter"])
def test_a_leak_is_left_out_whatever_its_name_and_can_be_kept(kind, name):
    flows = FLOWS.assign(**{name: LEAKS[kind]})
    data = gpu_ids.load(flows)
    assert list(data.excluded) == [name] and name in gpu_ids.load(flows, keep=name).X
    if kind in CLOCKS:
        np.testing.assert_allclose(seconds_of(data.clocks), SECONDS, rtol=0, atol=1)


def test_honest_columns_stay():
    assert gpu_ids.load(FLOWS.assign(**HONEST)).excluded == {}


def test_a_test_set_keeps_the_features_and_kinds_of_its_training_set(time_once):
    train = FLOWS.assign(urgent=SOME.astype(int), app=np.where(SOME, "80", "web"))
    test = train.assign(urgent=ATTACK.astype(int), app=np.where(SOME, "web", "80"), proto=6)
    run = gpu_ids.bench(train, test=test, select=[], models="majority", repeats=1)
    assert (
        run.facts.features == list(train.drop(columns="label")) and not run.facts.cleaning[0].unseen
    )


def test_a_protocols_number_and_its_name_are_one_value(time_once):
    numbered = FLOWS.assign(proto=FLOWS.proto.map({"icmp": 1, "tcp": 6, "udp": 17}))
    for train, test in ((FLOWS, numbered), (numbered, FLOWS)):
        run = gpu_ids.bench(train, test=test, select=[], models="knn", repeats=1)
        assert not run.facts.cleaning[0].unseen and run.facts.test_rows_in_training == N
        lite = gpu_ids.export_model(run, select="all", model="knn", data=train)
        assert lite.score(train).score.equals(lite.score(test).score)


def test_zero_stands_for_none_in_a_text_column_and_lists_are_no_numbers(tmp_path):
    method = np.where(SOME, RNG.choice(["GET", "POST"], N), RNG.choice(["0", "0.0"], N))
    sizes = [",".join(map(str, RNG.integers(60, 1500, RNG.integers(1, 5)))) for _ in range(N)]
    FLOWS.assign(method=method, sizes=sizes).to_csv(tmp_path / "a.csv", sep="|", index=False)
    data = gpu_ids.load(tmp_path / "a.csv")
    assert list(data.X.method.cat.categories) == ["0", "GET", "POST"] and list(data.excluded) == [
        "sizes"
    ]


@pytest.mark.parametrize(
    ("labels", "options", "sides"),
    [
        ("Benign dos Unknown outlier Background -", {}, "01...."),
        ("Benign dos Unknown outlier", {"benign": "unknown"}, "010."),
        ("Benign dos Unknown outlier", {"attack": "out*"}, "01.1"),
        ("Benign unknown_worm", {}, "01"),
        ("web mail dos1 dos2", {"attack": "DOS*"}, "0011"),
        ("web mail dos1 dos2", {"benign": ["w?b", "mail"]}, "0011"),
        ("flow=From-Normal-V4 flow=From-Botnet-V4 flow=To-Background flow=Other", {}, "01.."),
        ("1 0", {"attack": "0"}, "01"),
    ],
)
def test_which_side_a_label_is_on(labels, options, sides):
    data = gpu_ids.load(
        pd.DataFrame({"label": labels.split()}).assign(n=lambda f: f.index), **options
    )
    found = dict(zip(data.X.n, data.y, strict=True))
    assert "".join(str(found.get(n, ".")) for n in range(len(sides))) == sides
    assert sum(aside.rows for aside in data.origins[0].set_aside) == sides.count(".")


@pytest.mark.parametrize("name", ["attack_type", "zork"])
@pytest.mark.parametrize("sample", [None, 100])
def test_a_text_label_says_which_number_is_benign_and_names_the_classes(name, sample):
    data = gpu_ids.load(FLOWS.assign(**{name: FLOWS.label, "label": 1 - ATTACK}), sample=sample)
    assert set(data.labels) == set(FLOWS.label) and list(data.excluded) == [name]
    np.testing.assert_array_equal(data.y, data.labels != "benign")


def test_labels_that_contradict_each_other_are_asked_about():
    flows = FLOWS.assign(attack_type=FLOWS.label, label=(ATTACK & ~SOME).astype(int))
    with pytest.raises(InputError, match="contradict"):
        gpu_ids.load(flows)
    assert gpu_ids.load(flows, label="attack_type").y.sum() == ATTACK.sum()


def test_a_label_column_with_no_labels_is_passed_over():
    flows = pd.concat([pd.Series("NeedManualLabel", FLOWS.index, name="Label"), FLOWS], axis=1)
    for options in ({}, {"label": "label"}):
        assert gpu_ids.load(flows, **options).y.sum() == ATTACK.sum()


def test_the_names_of_one_attack_in_2017_and_2018_are_one_class():
    old, new = (
        gpu_ids.load(FLOWS.replace({"dos": names[0], "scan": names[1]}))
        for names in (("DoS Hulk", "SSH-Patator"), ("DoS attacks-Hulk", "SSH-Bruteforce"))
    )
    assert len(build_table(old, new).class_names) == 3
    assert "seen only in the test" not in str(gpu_ids.audit_flows(old, test=new).findings)


def test_files_with_no_header_and_no_label_are_studied_repeated_exported_and_scored(cli):
    flows = FLOWS.assign(code=RNG.integers(3, size=N))
    Path("days").mkdir()
    for name, rows in flows.groupby("label"):
        rows.drop(columns="label").to_csv(f"days/{name}2_train.pcap.csv", index=False, header=False)
    columns = "--columns", "bytes,rate,proto,code"
    options = (
        *columns,
        "--label-from-name",
        "--nominal",
        "code",
        "--select",
        "all",
        "--model",
        "knn",
    )
    assert cli("bench", "days", *options, "--out", "a")[0] == 0
    facts = gpu_ids.load_run("a").facts
    assert facts.data.classes == flows.label.value_counts().to_dict() and facts.nominal == [
        "proto",
        "code",
    ]
    assert cli(*shlex.split(command(facts))[1:], "--out", "b")[0] == 0
    assert gpu_ids.load_run("b").facts.fingerprint == facts.fingerprint
    assert cli("export", "a", "--include-training-rows", "--out", "m")[0] == 0
    assert cli("score", "m", "days", *columns)[1].count("\n") == N + 1


def test_a_run_from_before_these_rules_is_exported_and_scored_with_its_own_columns(
    tmp_path, time_once
):
    flows = FLOWS.assign(zork=SECONDS, label=FLOWS.label.mask(SOME, "outlier"))
    flows.to_csv(file := tmp_path / "a.csv", index=False)
    run = gpu_ids.bench(file, keep="zork", attack="outlier", select=[], models="knn")
    data = replace(run.facts.data, options=type(run.facts.data.options)())
    lite = gpu_ids.export_model(
        replace(run, facts=replace(run.facts, data=data)), select="all", model="knn"
    )
    assert "zork" in lite.features and lite.about["rows"] == N
    assert sum(lite.evaluate(file)[count] for count in ("tp", "fp", "tn", "fn")) == N


def test_a_scores_metrics_leave_out_unknown_flows_and_follow_a_text_label(time_once):
    run = gpu_ids.bench(FLOWS, select=[], models="knn")
    lite = gpu_ids.export_model(run, select="all", model="knn", data=FLOWS)
    expected = lite.evaluate(FLOWS[~SOME])
    assert (
        lite.evaluate(FLOWS.assign(label=FLOWS.label.mask(SOME, "Unknown")))["fn"] == expected["fn"]
    )
    turned = FLOWS.assign(attack_type=FLOWS.label, label=1 - ATTACK)[~SOME]
    assert lite.evaluate(turned)["tp"] == expected["tp"]

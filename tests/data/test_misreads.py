"""Inputs that can be read in a wrong way give the right result, or a message with the cause."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpu_ids
from gpu_ids import InputError
from gpu_ids.data.io import batches
from gpu_ids.data.layouts import headers
from gpu_ids.pipeline.table import build_table
from gpu_ids.results.files import read_csv
from gpu_ids.study.hard_splits import by_file, by_time
from gpu_ids.study_options import Study
from tests.helpers import planted

FLOWS = planted(120, noise=1)
ATTACK = (FLOWS.label != "benign").to_numpy()


@settings(max_examples=12)
@given(
    orders=st.lists(st.permutations(list(FLOWS)), min_size=3, max_size=3),
    separators=st.lists(st.sampled_from(",;\t"), min_size=3, max_size=3),
    block=st.sampled_from([400, 1 << 20]),
    sample=st.sampled_from([None, 50]),
)
def test_joined_files_are_read_by_name(tmp_path, orders, separators, block, sample):
    parts = [
        FLOWS[40 * i : 40 * (i + 1)][order].to_csv(index=False, sep=separator)
        for i, (order, separator) in enumerate(zip(orders, separators, strict=True))
    ]
    (tmp_path / "a.csv").write_text(parts[0] + parts[1] + parts[2].replace("rate", " RATE"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BLOCK_BYTES", block)
        data = gpu_ids.load(tmp_path / "a.csv", sample=sample)
    expected = gpu_ids.load(FLOWS, sample=sample)
    pd.testing.assert_frame_equal(data.X, expected.X, check_like=True)
    assert data.labels.tolist() == expected.labels.tolist()


def test_a_column_that_one_header_lacks_is_left_out_and_listed(tmp_path):
    later = FLOWS.drop(columns="rate").assign(ttl=64, mss=1460)
    (tmp_path / "a.csv").write_text(FLOWS.to_csv(index=False) + later.to_csv(index=False))
    data = gpu_ids.load(tmp_path / "a.csv")
    assert len(data.y) == 240 and set(data.excluded) == {"rate", "ttl", "mss"}


def test_letter_case_is_folded_only_where_it_has_no_meaning():
    mixed = np.resize(["Sr", "sR", "SR"], 120)
    data = gpu_ids.load(FLOWS.assign(history=mixed, zork=mixed, service=mixed, proto=mixed))
    assert data.X.select_dtypes("category").nunique().to_dict() == {
        **{"proto": 1, "service": 1},
        **{"history": 3, "zork": 3},
    }


@pytest.mark.parametrize("separator", ";\t,")
def test_dots_as_thousands_marks(tmp_path, separator):
    sizes = np.random.default_rng(0).lognormal(7, 2.5, 120).astype(int) + 1
    flows = FLOWS[["label"]].assign(bytes=[f"{size:,}".replace(",", ".") for size in sizes])
    flows.to_csv(file := tmp_path / "a.csv", sep=separator, index=False)
    assert gpu_ids.load(file).X.bytes.tolist() == sizes.tolist()
    flows.assign(rate=FLOWS.rate).to_csv(file, sep=separator, index=False)
    with pytest.raises(InputError, match="dot could mark decimals or thousands"):
        gpu_ids.load(file)
    flows.assign(bytes=sizes / 1000).to_csv(file, sep=separator, index=False, float_format="%.3f")
    np.testing.assert_allclose(gpu_ids.load(file).X.bytes, sizes / 1000)


@pytest.mark.parametrize("form", ["typed", "objects", "pandas", "python", "iso"])
def test_a_timedelta_is_seconds(form):
    spans = pd.to_timedelta(FLOWS.bytes * 300, unit="s").dt.round("ms")
    written = {
        "typed": spans,
        "objects": spans.astype(object),
        "pandas": spans.astype(str),
        "python": [str(span.to_pytimedelta()) for span in spans],
        "iso": [span.isoformat() for span in spans],
    }
    data = gpu_ids.load(FLOWS.assign(duration=written[form]))
    np.testing.assert_allclose(data.X.duration, spans.dt.total_seconds())
    assert data.clocks == (None,)


def test_a_reordered_dataset_is_split_by_its_own_times_and_files_or_refused(tmp_path):
    flows = FLOWS.assign(timestamp=np.arange(120))
    for i in range(2):
        flows[60 * i : 60 * (i + 1)].to_csv(tmp_path / f"{i}.csv", index=False)
    data, order = gpu_ids.load(tmp_path), np.random.default_rng(0).permutation(120)
    shuffled = replace(data, X=data.X.iloc[order], y=data.y[order], labels=data.labels.iloc[order])
    scaled = replace(data, X=data.X.assign(bytes=np.log(data.X.bytes), rate=data.X.rate * 2))

    def tested(split, dataset):
        is_test = split(build_table(dataset, None), dataset, Study(), 0, [])[0][2]
        return set(dataset.X.noise0[is_test])

    assert tested(by_time, shuffled) == tested(by_time, scaled) == set(FLOWS.noise0[84:])
    assert tested(by_time, shuffled.sample(60, 0)) < set(FLOWS.noise0[70:])
    assert tested(by_file, shuffled) == set(FLOWS.noise0[:60])
    for split in (by_time, by_file):
        with pytest.raises(InputError, match="rows have changed"):
            tested(split, replace(shuffled, X=shuffled.X.reset_index(drop=True)))


@pytest.mark.parametrize("kept", [headers.KDD[:-2], headers.KDD[:1]])
def test_families_do_not_depend_on_a_column(kept):
    flows = pd.DataFrame(0, range(4), kept).assign(label=["normal", "neptune", "smurf", "satan"])
    assert build_table(gpu_ids.load(flows), None).families == ["normal", "DoS", "Probe", "DoS"]


@pytest.mark.parametrize("name", ["type", "zork", "verdict"])
@pytest.mark.parametrize("sides", [("benign", "malicious"), ("Normal", "Anomaly")])
def test_a_label_is_found_by_its_values(name, sides):
    flows = FLOWS.drop(columns="label").assign(category=FLOWS.proto, priority="normal")
    data = gpu_ids.load(flows.assign(**{name: np.where(ATTACK, sides[1], sides[0])}))
    assert data.label_column == name and data.y.tolist() == ATTACK.tolist()


def test_a_label_that_is_in_doubt_is_named_in_the_refusal():
    flows = FLOWS.drop(columns="label").assign(
        priority=np.where(ATTACK, "high", "normal"), hit=ATTACK * 1
    )
    with pytest.raises(InputError, match=r"could be 'priority' \(high, normal\), 'hit' \(0, 1\)"):
        gpu_ids.load(flows)
    assert gpu_ids.load(flows, label="hit").y.tolist() == ATTACK.tolist()
    with pytest.raises(InputError, match="--benign"):
        gpu_ids.load(flows.rename(columns={"hit": "is_benign"}), label="is_benign")


def test_folders_name_the_classes_where_the_files_do_not(tmp_path):
    for name, rows in FLOWS.groupby("label"):
        (tmp_path / name).mkdir()
        rows.assign(label=1).to_csv(tmp_path / name / "capture1.csv", index=False)
    with pytest.raises(InputError, match="--label-from-name"):
        gpu_ids.load(tmp_path)
    labels = gpu_ids.load(tmp_path, label_from_name=True).labels
    assert sorted(labels) == sorted(FLOWS.label)


@pytest.mark.parametrize(
    ("columns", "left_out", "codes"),
    [
        ("flow.pkts_toserver flow.bytes_toclient", "flow.action metadata.flowints.retries", ""),
        ("packets", "interface-id srcaddr action", "tcp-flags traffic-path"),
        ("packets", "cnt firstSeen input output", "proto"),
        ("conn_state", "id.orig_h id.resp_p community_id tunnel_parents vlan", "ip_proto"),
    ],
    ids=["Suricata", "AWS", "nfdump", "Zeek"],
)
def test_what_only_a_layout_knows(columns, left_out, codes):
    names = f"{columns} {left_out} {codes}".split()
    flows = pd.DataFrame(np.random.default_rng(0).integers(2, 9, (40, len(names))), columns=names)
    data = gpu_ids.load(flows.assign(label=FLOWS.label))
    assert set(data.excluded) == set(left_out.split())
    assert list(data.X.select_dtypes("category")) == codes.split()


def test_json_with_too_many_keys_is_refused_in_little_memory(tmp_path):
    lines = (json.dumps({"label": "benign", "pad": "x" * 40, f"k{i}": i}) for i in range(30_000))
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    before = batches.pa.default_memory_pool().max_memory()
    tracemalloc.start()
    with pytest.raises(InputError, match="the limit is 10,000"):
        gpu_ids.load(tmp_path / "a.jsonl")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + batches.pa.default_memory_pool().max_memory() - before < 100 << 20


@pytest.mark.parametrize("depth", [400, 100_000])
def test_deep_nesting_is_refused(cli, tmp_path, depth):
    (tmp_path / "a.json").write_text('{"a":' * depth + "1" + "}" * depth)
    (tmp_path / "a.toml").write_text("a = " + "[" * depth + "]" * depth)
    for arguments in (
        *((option, file) for option in ("--costs", "--classes") for file in ("a.json", "a.toml")),
        ("--config", "a.toml"),
        ("--select", "wrapper:model=" + "(" * depth + "knn" + ")" * depth),
        ("--model", "sklearn.svm.SVC:C=" + "(sklearn.svm.SVC:C=" * depth + ")" * depth),
    ):
        status, _, error = cli("bench", "flows.csv", *arguments)
        assert status == 2 and len(error) < 400


@pytest.mark.parametrize("name", ["search.csv", "results.csv"])
def test_a_result_saved_with_semicolons_is_named(tmp_path, name):
    FLOWS.to_csv(tmp_path / name, sep=";", index=False)
    with pytest.raises(ValueError, match=f"{name} was saved with semicolons"):
        read_csv(tmp_path / name)

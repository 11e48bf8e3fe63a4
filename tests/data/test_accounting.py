"""Every line is a flow, or is set aside with a reason: in load and in score, in any batches."""

import bz2
import gzip
import io
import json
import lzma
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpu_ids
from gpu_ids import InputError
from gpu_ids.data.columns.clock import seconds_of
from gpu_ids.data.io import batches
from tests.helpers import ROOT, planted, start

FLOWS = planted(120, noise=1)
HEADER, *LINES = FLOWS.to_csv(index=False).splitlines()
DAMAGED = ["1,2,3", '1,2,"3,tcp,dos', '1,2,3,tcp,"dos', "1,2,3,tcp,dos,9", "\xff,\xfe", '"']
RENAMED = HEADER.upper().replace("NOISE0", "other")
NO_FLOWS = ["", "  ", ",,,,", HEADER, RENAMED, "# a remark"]
UNLABELLED = ["1,2,3,tcp,", "1,2,3,tcp,Unknown"]


@pytest.fixture(scope="module")
def model():
    # Without noise0, which RENAMED takes away: flows that lack a model's feature are unreadable.
    flows = FLOWS.drop(columns="noise0")
    run = gpu_ids.bench(flows, select=[], models="naive-bayes", folds=2)
    return gpu_ids.export_model(run, select="all", model="naive-bayes", data=flows)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("lines") / "flows.csv"


def lines_of(data):
    return sum(o.rows + sum(aside.rows for aside in o.set_aside) for o in data.origins)


@given(
    odd=st.lists(
        st.tuples(st.integers(1, 120), st.sampled_from(DAMAGED + NO_FLOWS + UNLABELLED)),
        max_size=12,
    ),
    block=st.sampled_from([40, 700, 1 << 20]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_no_line_is_lost_and_no_sound_flow_is_harmed(model, file, odd, block, end):
    lines = list(LINES[:40])
    for at, line in odd:
        lines.insert(at, line)
    file.write_bytes(end.join([HEADER, *lines, ""]).encode("latin-1"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BLOCK_BYTES", block)
        data, scorer = gpu_ids.load(file), model.scorer(file)
        scored = pa.concat_tables(scorer.tables()).to_pandas()
    assert lines_of(data) == len(scored) + scorer.aside.total() == len(lines)
    assert data.X.rate.tolist() == FLOWS.rate[:40].tolist()
    answered = [line for line in lines if line not in NO_FLOWS]
    assert (scored.verdict == "unreadable").tolist() == [line in DAMAGED for line in answered]
    sound = [line in LINES for line in answered]
    assert scored.score[sound].tolist() == model.score(FLOWS[:40]).score.tolist()


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_bytes_changed_at_random_give_a_refusal_or_an_account_of_every_line(model, tmp_path, kind):
    text = (
        FLOWS.to_csv(index=False) if kind == "csv" else FLOWS.to_json(orient="records", lines=True)
    )
    rng, file, read = np.random.default_rng(0), tmp_path / f"flows.{kind}", 0
    for _ in range(120):
        damaged = np.frombuffer(text.encode(), np.uint8).copy()
        places = rng.integers(100, len(damaged), rng.integers(1, 12))
        damaged[places] = rng.choice(list(b'",\n\r;\t#-e.{}[:\\ \xff\xc3'), len(places))
        file.write_bytes(damaged.tobytes())
        try:
            data, scorer = gpu_ids.load(file), model.scorer(file)
            scored = sum(map(len, scorer.tables())) + scorer.aside.total()
        except InputError:
            continue
        read += 1
        assert lines_of(data) == scored == len(damaged.tobytes().splitlines()) - (kind == "csv")
    assert read > 100


def test_a_flow_whose_wanted_cells_are_empty_is_still_scored(tmp_path):
    run = gpu_ids.bench(FLOWS, select="list:rate", models="naive-bayes", folds=2, repeats=1)
    lite = gpu_ids.export_model(run, select="list:rate", model="naive-bayes", data=FLOWS)
    FLOWS[["noise0", "bytes", "proto", "rate"]].assign(noise0=None, proto=None, rate=None).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert len(lite.score(tmp_path / "a.csv")) == len(FLOWS)


def test_a_value_that_cannot_be_read_marks_its_row_and_units_are_read(model):
    cells = ["2.1 K", "2100", "lots", "", "0.0021M"]
    scored = model.score(FLOWS.iloc[[0] * 5].assign(bytes=cells))
    assert scored.score[0] == scored.score[1] == scored.score[4]
    assert (scored.verdict == "unreadable").tolist() == [False, False, True, False, False]
    assert np.isnan(scored.score[2]) and scored.out_of_range[2] == "bytes"


def test_kinds_decimal_marks_and_date_order_are_decided_over_all_files(tmp_path):
    files = {
        "a": ["01/31/2024;0,25;http;7;benign"] * 4,
        "b": [
            "02/01/2024;1,234;80;oops;dos",
            "02/01/2024;1.234;80;oops;dos",
            "02/01/2024;3;dns;5;dos",
        ],
    }
    for name, lines in files.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(["time;rate;service;n;label", *lines]))
    data = gpu_ids.load(tmp_path)
    assert data.X.rate[4:].tolist() == [1.234, 1234, 3] and data.X.n.isna().sum() == 2
    assert data.X.service[3:].tolist() == ["http", "80", "80", "dns"]
    assert np.ptp(seconds_of(data.clocks)) == 86400


def test_a_stream_stops_at_a_comma_that_nothing_has_explained(model, tmp_path):
    model.save(tmp_path / "m")
    scoring = start("score", "m", "-", cwd=tmp_path, stdin=-1)
    scoring.stdin.write("noise0;bytes;rate;proto\n1;200;2;tcp\n")
    scoring.stdin.flush()
    assert scoring.stdout.readline() and scoring.stdout.readline().startswith("1,")
    out, error = scoring.communicate("1;200;1,234;tcp\n")
    assert (scoring.returncode, out) == (2, "") and "decimals or thousands" in error


@pytest.mark.parametrize(
    ("ending", "pack"),
    [
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda b: pa.compress(b, "zstd", asbytes=True)),
    ],
)
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_packed_files_and_json_lines(tmp_path, ending, pack, kind):
    text = (
        FLOWS.to_csv(index=False) if kind == "csv" else FLOWS.to_json(orient="records", lines=True)
    )
    (tmp_path / f"flows.{kind}.{ending}").write_bytes(pack(text.encode()))
    pd.testing.assert_frame_equal(gpu_ids.load(tmp_path).X, gpu_ids.load(FLOWS).X)


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (HEADER.encode("utf-16"), "UTF-16"),
        (zipped(**{"[Content_Types].xml": "x"}), "spreadsheet"),
        (b"\xd4\xc3\xb2\xa1\x02\x00", "packet capture"),
        (json.dumps([{"a": 1}], indent=1).encode(), "JSON Lines"),
        (gzip.compress(b"a,b"), "packed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named(tmp_path, content, said):
    (tmp_path / "flows.dat").write_bytes(content)
    with pytest.raises(InputError, match=said):
        gpu_ids.load(tmp_path / "flows.dat")


def test_a_file_or_a_model_that_unpacks_hugely_takes_little_memory(tmp_path):
    wide = planted(20, noise=80).to_csv(index=False).encode()
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(wide + b"\n" * 3_000_000))
    stored = zipfile.ZipFile(ROOT / "tests/stored/models-1/knn.model").read("contents.json")
    (tmp_path / "m").write_bytes(zipped(**{"contents.json": stored + b" " * 80_000_000}))
    tracemalloc.start()
    assert lines_of(gpu_ids.load(tmp_path / "a.csv.gz")) == 3_000_020
    with pytest.raises(InputError, match="would unpack to"):
        gpu_ids.load_model(tmp_path / "m")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 70e6

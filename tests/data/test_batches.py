"""Reading in batches gives what reading at once would; so does sampling."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpu_ids
from gpu_ids.data.cells import Cells
from gpu_ids.data.columns.clock import seconds_of
from gpu_ids.data.columns.growing import ColumnBuilder
from gpu_ids.data.io import batches
from gpu_ids.data.loading import load
from gpu_ids.data.sampling import quotas
from gpu_ids.datasets.synthetic import write_flows
from tests.data.test_reading import VARIANTS, check_is_flows
from tests.helpers import detection, planted


def same(a, b):
    pd.testing.assert_frame_equal(a.X, b.X)
    assert a.labels.tolist() == b.labels.tolist() and a.excluded == b.excluded


@pytest.mark.parametrize("block", [7, 90])
@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_in_tiny_blocks(tmp_path, monkeypatch, variant, block):
    (tmp_path / "flows.csv").write_bytes(VARIANTS[variant].encode())
    whole = gpu_ids.load(tmp_path / "flows.csv")
    monkeypatch.setattr(batches, "BLOCK_BYTES", block)
    check_is_flows(parts := gpu_ids.load(tmp_path / "flows.csv"))
    assert set(parts.origins[0].set_aside) == set(whole.origins[0].set_aside)


def test_what_a_column_is_does_not_depend_on_one_batch(tmp_path, monkeypatch):
    flows = planted(900).assign(
        mostly_numbers=["error"] * 200 + list(range(700)),
        mostly_words=list(range(3)) * 50 + ["-"] * 150 + ["http", "dns"] * 300,
        late=[None] * 800 + [0.1] * 100,
        time=[None] * 300 + pd.date_range("2020", periods=600, freq="s").astype(str).tolist(),
    )
    flows["rate.1"] = flows.rate.where(flows.index < 899, 7)
    flows.to_csv(file := tmp_path / "flows.csv", index=False)
    whole = gpu_ids.load(file)
    monkeypatch.setattr(batches, "BLOCK_BYTES", 3000)
    same(whole, parts := gpu_ids.load(file))
    assert parts.origins == whole.origins and parts.origins[0].stray == {"mostly_numbers": 200}
    assert list(parts.X.mostly_words.cat.categories) == ["-", "0", "1", "2", "dns", "http"]
    assert "rate.1" in parts.X
    np.testing.assert_array_equal(seconds_of(parts.clocks), seconds_of(whole.clocks))


@given(
    st.lists(
        st.lists(
            st.sampled_from([0, -1, 0.5, 0.1, 2**24 + 1, 2**31, 2**40 + 1, 1e300, np.nan]),
            max_size=4,
        )
    ),
    st.integers(0, 9),
)
def test_a_compact_column_loses_nothing(parts, likely):
    column = ColumnBuilder(likely)
    for part in parts:
        column.add(Cells(np.array(part, float), len(part)))
    np.testing.assert_array_equal(
        column.finish().astype(float), [v for part in parts for v in part]
    )


def test_compact_columns_give_the_same_study(tmp_path, monkeypatch, time_once):
    write_flows(file := tmp_path / "flows.csv", 4000)
    options = {"select": "info-gain:k=5", "models": ["knn", "random-forest:trees=5"], "folds": 2}
    wide, expected = gpu_ids.load(file), gpu_ids.bench(file, **options)
    monkeypatch.setattr(load, "COMPACT_ROWS", 0)
    compact = gpu_ids.load(file)
    assert set(wide.X.dtypes) == {np.dtype(float)}
    assert compact.X.memory_usage().sum() < 0.6 * wide.X.memory_usage().sum()
    pd.testing.assert_frame_equal(compact.X.astype(float), wide.X, check_exact=True)
    pd.testing.assert_frame_equal(detection(gpu_ids.bench(compact, **options)), detection(expected))
    assert gpu_ids.audit_flows(compact) == gpu_ids.audit_flows(wide)


@given(
    sizes=st.lists(st.integers(1, 10**7) | st.integers(1, 9), min_size=1, max_size=30),
    rows=st.integers(30, 10**6),
)
def test_quotas_add_up_and_leave_no_class_out(sizes, rows):
    sizes = np.array(sizes)
    taken = quotas(sizes, rows)
    assert taken.sum() == min(rows, sizes.sum()) and (taken >= 1).all() and (taken <= sizes).all()
    assert (np.abs(taken - sizes * taken.sum() / sizes.sum()) <= 5 * len(sizes) + 1).all()


def test_a_sample_is_seeded_even_and_the_same_however_it_is_read(tmp_path, monkeypatch):
    flows = planted(6000).sort_values("label").assign(place=np.arange(6000) + 0.5)
    flows.iloc[-1, flows.columns.get_loc("label")] = "worm"
    flows[:2500].to_csv(tmp_path / "a.csv", index=False)
    flows[2500:].to_parquet(tmp_path / "b.parquet", index=False)
    monkeypatch.setattr(batches, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(batches, "BATCH_ROWS", 700)
    drawn = gpu_ids.load(tmp_path, sample=600, seed=3)
    same(drawn, gpu_ids.load(flows).sample(600, 3))
    assert not drawn.X.equals(gpu_ids.load(tmp_path, sample=600, seed=4).X)
    counts = drawn.labels.value_counts()
    assert counts.sum() == 600 and counts["worm"] == 1
    assert abs(counts["dos"] - (flows.label == "dos").sum() / 10) <= 1
    assert np.histogram(drawn.X.place, 3, (0, 6000))[0].min() > 160
    assert [own.sampled_from for own in drawn.origins] == [2500, 3500]
    assert len(gpu_ids.load(tmp_path, sample=10**9).y) == 6000
    with pytest.raises(gpu_ids.InputError, match="cannot keep all 4 classes"):
        gpu_ids.load(tmp_path, sample=3)


def test_a_sample_keeps_the_classes_of_a_finer_second_label(shared):
    drawn = gpu_ids.load(shared / "data/netflow", sample=300)
    assert len(drawn.y) == 300 and drawn.labels.value_counts()[["Theft", "Benign"]].min() == 5


def test_sampling_ten_times_the_rows_takes_no_more_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BLOCK_BYTES", 1 << 20)
    header, _, body = planted(40_000).to_csv(index=False).partition("\n")
    peaks = []
    for copies in (1, 1, 10):
        (tmp_path / "flows.csv").write_text(f"{header}\n{body * copies}")
        tracemalloc.start()
        gpu_ids.load(tmp_path / "flows.csv", sample=500)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_a_sample_can_still_be_split_by_time(time_once):
    flows = planted(2000).assign(timestamp=np.arange(2000))
    options = {"select": [], "models": "majority", "split": "time", "repeats": 1, "sample": 500}
    for data in (flows, gpu_ids.load(flows)):
        assert gpu_ids.bench(data, **options).results.n_test.tolist() == [150]

"""Each planted fault is found, and a clean table raises nothing serious."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp

import gpu_ids
from gpu_ids.datasets.synthetic import synthetic_flows
from tests.helpers import planted

N = 3000
CLEAN, TEST = planted(N, gap=1.5), planted(N, gap=1.5, seed=1)
ATTACK = (CLEAN.label != "benign").to_numpy()
RNG = np.random.default_rng(7)


def findings(flows, test=None):
    return {found.check: found for found in gpu_ids.audit_flows(flows, test=test).findings}


@settings(max_examples=15)
@given(rows=st.integers(300, 4000), seed=st.integers(0, 999))
def test_a_clean_table_has_no_finding(rows, seed):
    audit = gpu_ids.audit_flows(
        planted(rows, gap=1.5, seed=seed), test=planted(rows, gap=1.5, seed=seed + 1)
    )
    assert audit.findings == [] and set(audit.checks.values()) == {"passed"}


def test_synthetic_flows_have_nothing_serious():
    assert "serious" not in [found.severity for found in findings(synthetic_flows(20_000)).values()]


def test_a_check_that_could_not_run_has_not_passed():
    checks = gpu_ids.audit_flows(planted(20, attacks=0)).checks
    assert [name for name, state in checks.items() if state.startswith("not run")] == [
        *("identifier", "shortcut", "oversampled", "conflicts", "shift")
    ]
    assert checks["imbalance"] == "found"


def test_duplicates_and_overlap_are_one_finding():
    found = findings(pd.concat([CLEAN, CLEAN[:1000]]), pd.concat([TEST[:300], CLEAN[:100]]))[
        "duplicates"
    ]
    assert found.severity == "serious"
    assert (
        "1,000 of 4,000 rows" in found.message and "100 of 400 test rows (25.0%)" in found.message
    )


def test_rows_that_collapse_after_reduction():
    coarse = {f"flag{j}": ATTACK ^ (RNG.random(N) < 0.2) for j in range(10)}
    left = len(pd.DataFrame(coarse).drop_duplicates())
    flows = CLEAN[["label"]].assign(noise=RNG.random(N), **coarse)
    assert f"3,000 distinct rows collapse to {left:,}" in findings(flows)["duplicates"].message


def test_conflicts_give_the_ceiling():
    flipped = CLEAN[~ATTACK][:200].assign(label="dos")
    found = findings(pd.concat([CLEAN, flipped]))["conflicts"]
    assert found.severity == "serious" and f"cannot pass {1 - 200 / 3200:.2%}" in found.message


@pytest.mark.parametrize(
    "leak",
    [
        np.where(ATTACK, 254, 62) + RNG.integers(2, size=N),
        np.where(ATTACK, 0, RNG.choice([-3, 3], N)) + RNG.random(N),  # no single threshold finds it
        np.where(ATTACK, RNG.choice(["a", "b"], N), RNG.choice(["c", "d"], N)),
    ],
    ids=["threshold", "band", "nominal"],
)
def test_a_shortcut(leak):
    found = findings(CLEAN.assign(ttl=leak))["shortcut"]
    assert (found.severity, found.columns) == ("serious", ["ttl"])


def test_a_column_that_only_memorises_is_no_shortcut():
    flows = CLEAN[:1500].assign(token=[f"t{i}" for i in range(1500)])
    assert "shortcut" not in findings(pd.concat([flows] * 2))


@pytest.mark.parametrize(
    "values",
    [
        np.arange(N),
        np.cumsum(RNG.exponential(size=N)) + RNG.normal(0, 9, N),
        RNG.permutation(N) + 70_000,
        1.5e12 + RNG.random(N) * 1e8,
        0xC0A80000 + RNG.integers(300, size=N),
        [f"10.0.0.{i}" for i in RNG.integers(200, size=N)],
        [f"10.0.{i // 200}.{i % 200}" for i in range(N)],
        [f"7/7/2017 3:{i % 60:02}" for i in range(N)],
    ],
    ids=[
        "counter",
        "jittered clock",
        "shuffled",
        "epoch",
        "integer address",
        "address",
        "many",
        "text clock",
    ],
)
def test_an_identifier_with_an_innocent_name(values):
    flows = CLEAN.assign(weight=values)
    if "weight" in gpu_ids.load(flows).excluded:
        assert findings(flows)["identifier"].severity == "note"
    if pd.Series(values).nunique() <= 2000 or not isinstance(values, list):
        found = findings(gpu_ids.load(flows, keep="weight"))["identifier"]
        assert (found.severity, found.columns) == ("serious", ["weight"])


def test_a_counter_in_a_sorted_file_is_one_finding_not_two():
    found = findings(CLEAN.sort_values("label").assign(place=np.arange(N)))
    assert list(found) == ["identifier"]


def test_rows_made_up_between_real_ones_are_found_and_whole_means_are_not():
    counts = pd.DataFrame(RNG.integers(500, size=(N, 4))).add_prefix("count").assign(label="benign")
    real, mix = counts.iloc[:60, :4].to_numpy(), RNG.random((N, 1))
    made_up = mix * real[RNG.integers(60, size=N)] + (1 - mix) * real[RNG.integers(60, size=N)]
    attacks = pd.DataFrame(made_up).add_prefix("count").assign(label="dos")
    assert findings(pd.concat([counts, attacks]))["oversampled"].severity == "serious"
    # Flows of one packet have whole means, and the others' counts are whole too.
    honest = attacks.assign(count0=attacks.count0.round(), count1=attacks.count1.round())
    assert "oversampled" not in findings(pd.concat([counts, honest]))


def test_imbalance_and_classes_too_small_to_judge():
    flows = pd.concat([planted(N, attacks=1, gap=1), planted(20, attacks=0, seed=1)])
    flows.iloc[:4, -1] = "worm"
    found = findings(flows)["imbalance"]
    assert found.severity == "serious" and "0.66%" in found.message and "worm (4)" in found.message


def test_shift():
    moved = TEST.assign(
        noise1=TEST.noise1 + 2, noise2=TEST.noise2 * 1e6, label=TEST.label.replace("scan", "worm")
    )
    found = findings(CLEAN, moved)["shift"]
    assert (found.severity, set(found.columns)) == ("serious", {"noise1", "noise2"})
    distance = ks_2samp(CLEAN.noise1[~ATTACK], moved.noise1[moved.label == "benign"]).statistic
    assert f"noise1 ({distance:.2f})" in found.message
    assert f"worm ({(TEST.label == 'scan').sum():,})" in found.message


def test_invalid_values():
    flows = CLEAN.assign(window=-1.0)
    flows.loc[:39, "bytes"], flows.loc[:2, "rate"], flows.loc[5, "noise0"] = -5, np.inf, 1e30
    found = findings(flows)["invalid"]
    assert set(found.columns) == {"bytes", "rate", "noise0"}
    assert "bytes (40)" in found.message and "rate (3)" in found.message


def test_redundant_columns():
    flows = CLEAN.assign(zero=0, copy=CLEAN.rate, kilobytes=CLEAN.bytes**2)
    found = findings(flows)["redundant"]
    assert found.severity == "note"
    assert all(words in found.message for words in (": zero.", "copy = rate", "kilobytes ~ bytes"))


def test_the_most_serious_comes_first():
    audit = gpu_ids.audit_flows(
        pd.concat([CLEAN, CLEAN[:5]]).assign(zero=0, ttl=lambda f: 64 * (f.label == "benign"))
    )
    assert [found.severity for found in audit.findings] == ["serious", "note", "note"]


def test_real_faults(shared, nsl_kdd):
    assert "29.2% of the test's attacks" in findings(*nsl_kdd)["shift"].message  # 3,750 of 12,833
    netflow = findings(shared / "data/netflow")
    assert "18,847 are distinct" in netflow["duplicates"].message
    assert netflow["imbalance"].severity == netflow["duplicates"].severity == "serious"
    assert (
        "1970" in findings(shared / "data/cse-cic-ids2018/all-classes-180.csv")["invalid"].message
    )


def test_overflowed_counters_are_named():
    packets = np.where(RNG.random(N) < 0.01, 2**32 - 1, RNG.integers(900, size=N))
    spread = RNG.lognormal(21, 1, N).round()
    found = findings(CLEAN.assign(packets=packets, octets=spread))["invalid"]
    assert "overflowed" in found.message and found.columns == ["packets"]


@pytest.mark.parametrize(
    ("path", "is_misnamed"),
    [
        ("cicids2017/web-attacks.csv", True),
        ("cse-cic-ids2018/mixed-1000.csv", True),
        ("cic-ddos2019", True),
        ("cicids2017-improved/botnet-736.csv cicids2017-improved/benign-2500.csv.gz", False),
    ],
)
def test_the_original_meters_flag_columns_are_called_misnamed(shared, path, is_misnamed):
    found = findings([shared / "data" / each for each in path.split()])
    assert ("misnamed" in found) == is_misnamed
    assert not is_misnamed or "holds SYN" in found["misnamed"].message

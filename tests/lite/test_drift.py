"""A lite model says when the flows no longer fit it, and is quiet while they do."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import gpu_ids
from gpu_ids.evaluation.drift import SAMPLE_ROWS, Reservoir
from tests.helpers import ROOT, planted, start

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")


def exported(flows, select="all", model="random-forest:trees=20", **options):
    run = gpu_ids.bench(flows, select=select, models=model, folds=2, repeats=1, **options)
    return gpu_ids.export_model(run, select=select, model=model, data=flows)


def with_a_rare_flag(flows):
    return flows.assign(flag=(np.arange(len(flows)) % 15 == 0) * 1.0)


@pytest.fixture(scope="module")
def lite():
    return exported(with_a_rare_flag(planted(4000, noise=2)))


def fresh(rows=3000, **options):
    return with_a_rare_flag(planted(rows, noise=2, seed=1, **options))


def causes(lite, flows):
    found = lite.drift(flows.drop(columns="label"))
    assert found.feature.tolist() == lite.features
    return dict(found[found.drifted][["feature", "cause"]].to_numpy())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bytes": lambda f: f.bytes / 1000}, "1,000 times smaller"),
        ({"bytes": lambda f: f.bytes * 8}, "8 times larger"),
        ({"rate": 0.0}, "constant at 0"),
        ({"flag": 0.0}, "constant at 0"),
        ({"noise0": lambda f: f.noise0 + 5}, "shifted higher"),
        ({"noise1": np.nan}, "missing in 100%"),
        ({"proto": lambda f: f.proto.replace("tcp", "quic")}, "never saw"),
    ],
)
def test_it_names_the_feature_and_the_cause(lite, change, cause):
    found = causes(lite, fresh().assign(**change))
    assert list(found) == list(change) and cause in found[next(iter(change))]


def test_the_distance_is_kolmogorov_and_smirnovs(lite):
    flows = fresh().assign(noise0=lambda f: f.noise0 + 0.7)
    expected = ks_2samp(flows.noise0, planted(4000, noise=2).noise0).statistic
    assert lite.drift(flows).distance_as_trained[0] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("share", [0, 0.9, 1])
def test_another_share_of_attacks_is_told_apart(lite, share):
    found = lite.drift(fresh(attacks=share))
    assert not found.drifted.any() and not found.attrs["scores_drifted"]
    assert found.attrs["mix_changed"] and found.attrs["attack_share"] == pytest.approx(
        share, abs=0.05
    )


@pytest.mark.parametrize("model", ["random-forest:trees=9", "kmeans", "adaboost"])
def test_fresh_flows_raise_it_at_most_once_in_twenty_at_any_size(model):
    lite, pool = exported(planted(400, gap=1), model=model), planted(30_000, gap=1, seed=1)
    for rows in (1, 30, 300, 9000):
        found = [lite.drift(pool.sample(rows, random_state=seed)) for seed in range(20)]
        assert sum(each.drifted.any() or each.attrs["scores_drifted"] for each in found) <= 1


def test_the_sample_is_bounded_uniform_and_blind_to_the_batches():
    samples = []
    for batches in (1, 37):
        reservoir = Reservoir(1)
        for part in np.array_split(np.arange(100_000.0), batches):
            reservoir.add(part)
        samples.append(np.sort(reservoir.rows[:, 0]))
    assert len(samples[0]) == SAMPLE_ROWS and (samples[0] == samples[1]).all()
    assert samples[0].mean() == pytest.approx(50_000, rel=0.02)


def test_real_flows_in_milliseconds_and_a_newer_extractors_scan(shared):
    data = gpu_ids.load(shared / "data/cicids2017/all-days-12000.csv")
    lite = exported(data, "forest:k=10")
    assert not lite.drift(data).drifted.any()
    assert lite.drift(shared / "cases/results/live-portscan-84.csv.gz").drifted.any()
    lite, times = exported(data), data.X.filter(regex="IAT|Duration")
    found = lite.drift(data.X.assign(**times // 1000)).set_index("feature")
    assert set(found.index[found.drifted]) <= set(times)
    assert "1,000 times smaller" in found.cause["Flow Duration"]


def test_score_says_so_at_the_end(cli, lite):
    lite.save("lite.model")
    fresh().to_csv("same.csv", index=False)
    fresh().assign(rate=0).to_csv("zeroed.csv", index=False)
    assert "none seen" in cli("score", "lite.model", "same.csv", "--out", "a.csv")[1]
    status, _, errors = cli("score", "lite.model", "zeroed.csv", "--out", "b.csv")
    assert status == 0 and "Drift: 1 of 6 features" in errors and "rate (constant at 0)" in errors


def test_a_stream_is_warned_while_it_runs(lite, tmp_path):
    lite.save(tmp_path / "m")
    with start("score", "m", "-", "--out", "s.csv", cwd=tmp_path, stdin=-1) as process:
        process.stdin.write(fresh(2500).assign(rate=0).to_csv(index=False))
        process.stdin.flush()
        assert "rate (constant at 0)" in process.stderr.readline()
        process.stdin.write(fresh(9000).to_csv(index=False, header=False))
        process.stdin.flush()
        assert "fits the model again" in process.stderr.readline()
        process.communicate()


def test_a_model_of_format_version_1_says_that_it_cannot_judge(cli):
    model, flows = (ROOT / "tests/stored/models-1" / name for name in ("knn.model", "flows.csv"))
    status, _, errors = cli("score", model, flows)
    assert status == 0 and "cannot judge drift" in errors
    with pytest.raises(gpu_ids.InputError, match="cannot judge drift"):
        gpu_ids.load_model(model).drift(flows)
    assert cli("score", model, flows, "--explain")[0] == 2


@pytest.mark.parametrize("label", [None, "NeedManualLabel"])
def test_the_audit_takes_unlabelled_test_flows(label, tmp_path):
    new = planted(2000, seed=1).drop(columns="label").assign(**{"label": label} if label else {})
    assert gpu_ids.audit_flows(planted(2000), test=new).checks["shift"] == "passed"
    new.assign(bytes=new.bytes * 1000).to_csv(file := tmp_path / "unlabelled.csv", index=False)
    (found,) = (
        f for f in gpu_ids.audit_flows(planted(2000), test=file).findings if f.check == "shift"
    )
    assert found.columns == ["bytes"] and "1,000 times larger" in found.message


def test_no_flows_show_no_drift(lite):
    assert not lite.drift(pd.DataFrame(columns=lite.features)).drifted.any()

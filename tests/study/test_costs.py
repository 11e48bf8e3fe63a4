"""What the sensor must collect, and the cheapest features by the user's own costs."""

import json
from itertools import combinations

import numpy as np
import pytest

import gpu_ids
from gpu_ids.data.costs import Costs, priced, read_prices
from gpu_ids.data.layouts.needs import groups_of, unneeded_groups
from gpu_ids.report.backend_results import split_by_backend
from gpu_ids.report.text.answer import answer_of
from gpu_ids.selection.cheapest import cheapest
from tests.helpers import planted

pytestmark = pytest.mark.usefixtures("time_once")
FOREST = "random-forest:trees=10"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("nsl-kdd/KDDTest+.txt", {"src_bytes": "totals", "hot": "payload", "count": "windows"}),
        ("cicids2017/web-attacks.csv", {"Fwd IAT Max": "timing", "SYN Flag Count": "tcp"}),
        ("cicids2017-improved/heart*", {"Packet Length Max": "sizes", "Flow Bytes/s": "totals"}),
        ("cse-cic-ids2018/mixed-1000.csv", {"Init Fwd Win Byts": "tcp"}),
        ("netflow", {"L7_PROTO": "payload", "LONGEST_FLOW_PKT": "sizes", "IN_PKTS": "totals"}),
        ("other/iot23*", {"history": "tcp", "service": "payload"}),
    ],
)
def test_every_feature_of_a_known_layout_has_its_group(shared, files, expected):
    more = [shared / "data/cicids2017-improved/benign-2500.csv.gz"] if "heart" in files else []
    data = gpu_ids.load(shared / "data" / files, *more, sample=500)
    found = groups_of(data.X, data.origins[0].dialect)
    assert list(found) == list(data.X) and expected.items() <= found.items()


def test_the_recommendation_says_what_it_needs_and_frees(nsl_kdd):
    select = "list:src_bytes,dst_bytes,service,flag,protocol_type"
    options = {"folds": 2, "repeats": 1, "sample": 20_000, "margin": 0.05, "fpr_margin": 0.05}
    flows = nsl_kdd[0].rows(np.flatnonzero(nsl_kdd[0].labels.isin(["normal", "neptune", "smurf"])))
    run = gpu_ids.bench(flows, select=select, models=FOREST, **options)
    advice = run.recommendation
    assert advice.needs.keys() == {"totals", "tcp"} and advice.needs["tcp"] == ["flag"]
    assert {"windows", "payload"} <= set(advice.frees) and advice.cost is None
    assert "can do without" in dict(answer_of(split_by_backend([run])[0]).lines())["Sensor"][0]


def test_a_group_is_not_freed_if_a_kept_feature_is_computed_from_it(nsl_kdd):
    groups = groups_of(nsl_kdd[0].X, nsl_kdd[0].origins[0].dialect)
    assert sorted(unneeded_groups(["count"], groups)) == ["payload", "sizes", "tcp"]
    assert sorted(unneeded_groups(["serror_rate"], groups)) == ["payload", "sizes"]


def one_expensive_or_two_cheap():
    """``expensive`` alone tells the class. So do ``a`` and ``b`` together, which share one cost."""
    flows, rng = planted(6000, noise=3, gap=0).drop(columns="proto"), np.random.default_rng(5)
    attack, by_a = flows.label != "benign", rng.random(6000) < 0.5
    signs = {"expensive": attack, "a": attack & by_a, "b": attack & ~by_a}
    return flows.assign(
        **{name: 9 * sign + rng.random(6000).round(1) for name, sign in signs.items()}
    )


PRICES = {"expensive": 5, "pair": {"cost": 3, "features": ["a", "b"]}, "bytes": 1, "rate": 1}


@pytest.mark.usefixtures("no_charts")
def test_auto_takes_the_cheapest_and_pays_once_for_a_group():
    options = {"select": "auto:model=decision-tree", "models": FOREST, "folds": 2, "repeats": 1}
    plain, run = (
        gpu_ids.bench(one_expensive_or_two_cheap(), costs=c, **options) for c in (None, PRICES)
    )
    assert plain.recommendation.features == ["expensive"]
    assert sorted(run.recommendation.features) == ["a", "b"]
    assert (run.recommendation.cost, run.recommendation.cost_full) == (3, 10)
    assert run.summary.cost.tolist() == [10, 3] and "noise0" in run.info["notes"][0]


def test_the_search_takes_the_cheapest_and_the_report_plots_it(tmp_path):
    flows = one_expensive_or_two_cheap()
    run = gpu_ids.bench(flows, costs=PRICES, models=FOREST, folds=2, repeats=1, out=tmp_path)
    assert sorted(run.recommendation.features) == ["a", "b"]
    assert run.search.cost.is_monotonic_decreasing and (tmp_path / "figures/cost.svg").exists()
    assert gpu_ids.load_run(tmp_path).recommendation.cost == 3
    assert gpu_ids.export_model(tmp_path, data=flows).features == ["a", "b"]


@pytest.mark.parametrize(("features", "slack"), [(6, 1.0), (11, 1.15)])
def test_the_purchase_is_the_cheapest_cover_or_close_to_it(features, slack):
    rng, paid = np.random.default_rng(0), np.zeros(2)
    for _ in range(30):
        covers = rng.random((features, 5)) < 0.4
        covers[0] |= ~covers.any(axis=0)
        costs = Costs(rng.integers(1, 10, features) * 1.0, np.zeros(features, int), np.zeros(1))

        def passes(kept, covers=covers):
            return covers[list(kept)].any(axis=0).all()

        found = cheapest(passes, costs, np.argsort(-covers.sum(axis=1)).tolist())
        subsets = (s for n in range(1, 6) for s in combinations(range(features), n))
        paid += costs.of(found), min(map(costs.of, filter(passes, subsets)))
        assert passes(found)
    assert paid[0] <= slack * paid[1]


FILES = {
    "plain.csv": "timing,2.5\nFlow Duration,1\nFwd Pkt Len Max,0,mine\nmine,4\n",
    "saved.csv": "\ufeffOur sensor\n\nName;Cost;Group\nPacket Timing;2,5\nflow_duration;1\n"
    "fwd pkt len max;0;Mine\nMINE;4\nSrc IP;9\npayload;7\n",
    "nested.json": json.dumps(
        {
            "features": {"Flow Duration": 1},
            "groups": {"timing": 2.5, "mine": {"cost": 4, "features": ["Fwd Pkt Len Max"]}},
        }
    ),
}
FEATURES = ["Flow Duration", "Fwd IAT Max", "Bwd IAT Max", "Fwd Packet Length Max"]


def costs_in(file, known=True):
    groups = groups_of(FEATURES, "CICFlowMeter" if known else "generic")
    return priced(read_prices(file)[1], "costs", FEATURES, groups, ["Src IP"])[0]


@pytest.mark.parametrize("name", FILES)
def test_a_file_of_costs_as_people_save_it(name, tmp_path):
    (tmp_path / name).write_text(FILES[name], "utf-8")
    costs = costs_in(tmp_path / name)
    assert [costs.of(kept) for kept in ([0], [1], [1, 2], [3], range(4))] == [1, 2.5, 2.5, 4, 7.5]


@pytest.mark.parametrize(
    ("prices", "known", "cause"),
    [
        ({"timng": 1}, True, "Did you mean 'timing'"),
        ({"timing": -1}, True, "no amount"),
        ({"timing": "1,200"}, True, "two ways"),
        ({"timing": 1, "packet timing": 2}, True, "two costs"),
        ({"timing": 1}, False, "no known groups"),
        ({"payload": 1}, True, "no feature of these flows"),
    ],
)
def test_costs_that_cannot_be_right_are_refused(prices, known, cause):
    with pytest.raises(gpu_ids.InputError, match=cause):
        costs_in(prices, known)

"""Values that act like an identifier are known under any name, and real measures are not."""

from dataclasses import replace

import numpy as np
import pytest

import gpu_ids
from benchmarks.real_flows import REAL_SETS, load_real
from gpu_ids.audit.suspects import suspect_features
from gpu_ids.pipeline.table import build_table
from tests.helpers import planted

N = 2000
FLOWS, RNG = planted(N, noise=0, gap=1), np.random.default_rng(0)
ATTACK, SOME = (FLOWS.label != "benign").to_numpy(), RNG.random(N) < 0.5
HOSTS = np.where(ATTACK, RNG.choice([3, 8, 14, 22, 27], N), RNG.choice([1, 5, 6, 11, 19, 30], N))
SUSPECTS = {
    "clock": (np.cumsum(RNG.exponential(size=N)), "row order"),
    "clock of each class": (np.arange(N) / 7 + 9000 * ATTACK, "row order"),
    "counter that restarts": (np.arange(N) % 700, "row order"),
    "shuffled clock": (1.7e8 + RNG.random(N) * 4e4, "narrow band"),
    "years of epochs": (1.5e9 + RNG.random(N) * 1e8, "since 1970"),
    "source port": (RNG.integers(32768, 61000, N), "ports"),
    "either port": (np.where(SOME, 5050, RNG.integers(1024, 65536, N)), "ports"),
    "service port": (RNG.choice([22, 80, 443, 5050, 5051, 9000, 7, 11], N), "port numbers"),
    "sequence number": (np.where(SOME, 0, RNG.integers(1 << 32, size=N)), "sequence"),
    "node id": (1000 * RNG.integers(101, 140, N) + RNG.integers(30, size=N), "nodes"),
    "host number": (HOSTS, "hosts"),
    "host name": ([f"pc{host}" for host in HOSTS], "hosts"),
    "signature": (np.where(ATTACK & SOME, 2001, np.nan), "only attacks"),
}


def suspects_in(table):
    return suspect_features(table, range(len(table.names)))


@pytest.mark.parametrize("kind", SUSPECTS)
def test_a_suspect_is_named_with_its_reason(kind):
    values, reason = SUSPECTS[kind]
    data = gpu_ids.load(FLOWS.assign(zork=values), keep="zork")
    table = build_table(data, None)
    found = suspects_in(table)
    assert list(found) == ["zork"] and reason in found["zork"]
    assert suspect_features(table, [0, 1]) == {}
    assert gpu_ids.audit_flows(data).checks["identifier"] == "found"


def test_sorting_by_a_measure_makes_no_suspect():
    flows = FLOWS.assign(zork=RNG.lognormal(size=N)).sort_values("zork")
    assert suspects_in(build_table(gpu_ids.load(flows), None)) == {}


@pytest.mark.parametrize("name", REAL_SETS)
def test_no_feature_of_a_public_set_is_suspect_even_without_its_name(shared, name):
    table = build_table(load_real(name, shared), None)
    nameless = replace(table, names=[f"x{j}" for j in range(len(table.names))])
    assert suspects_in(table) == suspects_in(nameless) == {}

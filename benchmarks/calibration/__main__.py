"""Run the trials, each on one core. The real flows need ``GPU_IDS_SHARED``."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks.calibration.table import TRIALS, run

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="a quarter as many for a search")
    parser.add_argument("--only", default="", help="the trials whose names hold this text")
    parser.add_argument("--jobs", type=int, help="trials at once (all cores)")
    given = parser.parse_args()
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        list(pool.map(partial(run, runs=given.runs), [n for n in TRIALS if given.only in n]))

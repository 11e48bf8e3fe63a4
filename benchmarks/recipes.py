"""Time and peak memory of each recipe on public flows.

python -m benchmarks.recipes FOLDER. The runs are kept in FOLDER; the flows are in GPU_IDS_SHARED.
"""

import os
import sys
from pathlib import Path

from benchmarks.scale import GPU_IDS, measure

FLOWS = {
    "cluster-vote": ["cicids2017/friday-ddos-5000.csv"],
    "lite-forest": ["cicids2017/friday-ddos-5000.csv"],
    "stacking": ["nsl-kdd/KDDTrain+.txt", "--test", "nsl-kdd/KDDTest+.txt"],
    "binary-classifiers": ["netflow/nf-bot-iot-v2.csv.gz"],
    "ensemble-selection": ["cse-cic-ids2018"],
}

if __name__ == "__main__":
    runs, data = Path(sys.argv[1]), Path(os.environ["GPU_IDS_SHARED"], "data")
    for recipe, names in FLOWS.items():
        flows = (name if name.startswith("--") else data / name for name in names)
        measure(recipe, *GPU_IDS, "reproduce", recipe, *flows, "--out", runs / recipe)

"""How often are verdicts wrong? ``python -m benchmarks.calibration``

Two forests are fitted to views of the same flows that tell the class equally well, so neither is
truly better. For a true loss, one of them is then made to miss a known share of the attacks.
"""

from collections import Counter

import numpy as np

import gpu_ids
from gpu_ids.evaluation.metrics import measure
from gpu_ids.pipeline.table import Table
from gpu_ids.results.cells import Cell
from gpu_ids.results.summary import summarise
from gpu_ids.study.folds import make_folds
from gpu_ids.study_options import Study

ROWS = 12_000


def verdict(split: str, loss: float, seed: int) -> str:
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=ROWS)
    views = rng.normal(3.6 * y[:, None], 1, (2, ROWS, 2)).round(1).astype(np.float32)
    names = ["benign", "attack"]
    table = Table(list(views[0].T), [], np.zeros(2, bool), y, names, names, np.arange(ROWS), ROWS)
    study = Study(holdout=0.5 if split == "holdout" else None, seed=seed).spelt_out(["cpu"], 1)
    folds = make_folds(table, study, gpu_ids.Dataset(None, y, None), [])
    blind, cells = (rng.random(ROWS) < loss) & (y == 1), []
    for fold in folds:
        for name, X, missed in (("all", views[0], blind & False), ("subset", views[1], blind)):
            model = gpu_ids.make_model("random-forest:trees=5", backend="cpu", seed=fold.seed)
            predicted = (
                model.fit(X[fold.train], y[fold.train]).predict(X[fold.test]) * ~missed[fold.test]
            )
            row = {
                "backend": "cpu",
                "selection": name,
                "model": "forest",
                "fold": fold.number,
                "status": "ok",
            }
            row |= {"n_train": len(fold.train), "n_test": len(fold.test)}
            row |= dict.fromkeys(("select_s", "prepare_s", "fit_s", "predict_s"), 1.0)
            cells.append(
                Cell(
                    row | measure(y[fold.test], predicted, predicted, False),
                    predicted,
                    True,
                    [0],
                    2,
                )
            )
    return summarise(cells, study, {}, table, folds)[0].verdict[1]


def verdicts(split: str, loss: float, runs: int) -> Counter[str]:
    return Counter(verdict(split, loss, seed) for seed in range(runs))


if __name__ == "__main__":
    for split in ("folds", "holdout"):
        for loss in (0, 0.02):
            print(
                f"{split}, true loss of recall {loss}:",
                dict(verdicts(split, loss, 400)),
                flush=True,
            )

"""Run a recipe both ways, and set the results beside the paper's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Dataset
from gpu_ids.harness.folder import Results
from gpu_ids.harness.runner import check_classes
from gpu_ids.recipes.base import SIDES, Item, Measured, Recipe, Setup, item_figures

_ANSWERS = {True: "holds", False: "does not hold", None: "cannot tell"}


def rerun(
    recipe: Recipe,
    data: Dataset,
    test: Dataset | None,
    seed: int,
    run: Callable[[str, Setup], Results],
) -> Results:
    """The leak-free run, with the comparison among its ``tables``. ``run`` runs one side."""
    check_classes(data, test)
    setups = {side: getattr(recipe, side)(data, test, seed) for side in SIDES}
    items = recipe.items(setups["leak_free"].data)
    cells = {"only": [(item.selection, item.model) for item in items]}
    cells["select"], cells["models"] = (
        list(dict.fromkeys(c)) for c in zip(*cells["only"], strict=True)
    )
    sides = {}
    for side, setup in setups.items():
        done = run(side, replace(setup, options=setup.options | cells))
        sides[side] = Measured(setup, done, item_figures(done, items))
    tables = {"comparison": _comparison(recipe, items, sides), "claims": _claims(recipe, sides)}
    tables |= recipe.tables(sides)
    caveat, published = _caveat(recipe, data, test), sides["as_published"].run
    about = {
        "name": recipe.name,
        "paper": recipe.paper,
        "papers_data": caveat is None,
        "data": caveat or f"These flows have the rows and classes of {recipe.data}.",
        "departures": list(recipe.departures),
        "items": {item.name: [item.selection, item.model] for item in items},
        "tables": list(tables),
    }
    leak_free = sides["leak_free"].run
    info = leak_free.info | {"recipe": about}
    return replace(leak_free, info=info, tables=tables, as_published=published)


def _comparison(
    recipe: Recipe, items: Sequence[Item], sides: Mapping[str, Measured]
) -> pd.DataFrame:
    rows: list[tuple[Any, ...]] = [
        (
            item.name,
            metric,
            item.published.get(metric),
            *(measured.figures.loc[item.name, metric] for measured in sides.values()),
        )
        for item in items
        for metric in recipe.metrics
    ]
    figures = ["published", *SIDES]
    frame = pd.DataFrame([*rows, *recipe.totals(sides)], columns=["item", "metric", *figures])
    return frame.astype(dict.fromkeys(figures, np.float64))


def _claims(recipe: Recipe, sides: Mapping[str, Measured]) -> pd.DataFrame:
    rows = []
    for claim in recipe.claims:
        row = {"claim": claim.text}
        for side, measured in sides.items():
            answer, evidence = claim.check(measured)
            row |= {
                side: _ANSWERS[answer],
                f"{side}_evidence": evidence.replace("nan", "no result")
                if answer is None
                else evidence,
            }
        rows.append(row)
    return pd.DataFrame(rows)


def _caveat(recipe: Recipe, data: Dataset, test: Dataset | None) -> str | None:
    """Why a run on these flows reproduces nothing, unless they are the paper's."""
    parts = [part for part in (data, test) if part]
    if any(part.synthetic for part in parts):
        cause = "These flows are synthetic"
    elif not recipe.counts:
        cause = f"The paper used {recipe.data}, so these flows are not known to be its data"
    elif all(
        rows == len(part.y) and attacks in (None, part.y.sum())
        for (rows, attacks), part in zip(recipe.counts, parts, strict=True)
    ):
        return None
    else:
        theirs, ours = sum(rows for rows, _ in recipe.counts), sum(len(part.y) for part in parts)
        cause = (
            f"The paper used {recipe.data} ({theirs:,} flows); these {ours:,} are a sample or "
            "other data"
        )
    return f"{cause}. This is not a reproduction: it only tries the paper's method on them."

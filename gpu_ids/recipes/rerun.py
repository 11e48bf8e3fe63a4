"""Run a recipe both ways, and set the results beside the paper's."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.candidates import Lineup
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.loading.load import read_frame
from gpu_ids.datasets.synthetic import synthetic_flows
from gpu_ids.errors import InputError
from gpu_ids.inputs import DEMO_ROWS, Inputs
from gpu_ids.recipes.base import SIDES, Item, Measured, Recipe, item_figures
from gpu_ids.results.facts import RecipeFacts
from gpu_ids.results.run import Run
from gpu_ids.store.folder import AS_PUBLISHED, check_unused, write_run
from gpu_ids.study.prepare import check_classes
from gpu_ids.study.runner import Runner, Settings
from gpu_ids.study_options import Study

_ANSWERS = {True: "holds", False: "does not hold", None: "cannot tell"}


def rerun(recipe: Recipe, common: Study, inputs: Inputs, settings: Settings) -> Run:
    """The leak-free run, with the comparison among its ``tables``."""
    if inputs.test is not None and not recipe.needs_test:
        raise InputError(f"{recipe.name} splits the data itself. Leave out --test.")
    if inputs.data is not None and inputs.test is None and recipe.needs_test:
        raise InputError(
            f"{recipe.name} trains on one file and tests on another. Give --test FILE."
        )
    if settings.out and not settings.resume:
        check_unused(settings.out / AS_PUBLISHED)
    with closing(Runner(common, settings)) as runner:
        # A recipe may use few of the rows, so only its two studies are weighed in full.
        least = Lineup.of((), "majority")
        data, test = runner.read(runner.resolve(common, least, inputs), least, inputs)
        if recipe.needs_test and not test:
            more = synthetic_flows(DEMO_ROWS // 4, seed=1)
            test = read_frame("more synthetic flows", more, data.choices)
        check_classes(common, data, test)
        setups = {side: getattr(recipe, side)(data, test, common.seed) for side in SIDES}
        items, sides = recipe.items(setups["leak_free"].data), {}
        only = tuple((item.selection, item.model) for item in items)
        lineup = Lineup.of(*zip(*only, strict=True))
        for side, setup in setups.items():
            # A sample that the recipe draws is repeated by running the recipe.
            flows = Inputs(replace(setup.data, samples=data.samples), setup.test)
            study = replace(common, only=only, **setup.options)
            done = runner.run(study, lineup, flows, _for_side(settings, side))
            sides[side] = Measured(setup, done, item_figures(done, items))

    tables = {"comparison": _comparison(recipe, items, sides), "claims": _claims(recipe, sides)}
    tables |= recipe.tables(sides)
    caveat, published = _caveat(recipe, data, test), sides["as_published"].run
    about = RecipeFacts(
        name=recipe.name,
        paper=recipe.paper,
        papers_data=caveat is None,
        data=caveat or f"These flows have the rows and classes of {recipe.data}.",
        departures=list(recipe.departures),
        items={item.name: [item.selection, item.model] for item in items},
        tables=list(tables),
    )
    run = sides["leak_free"].run
    run = replace(
        run, facts=replace(run.facts, recipe=about), tables=tables, as_published=published
    )
    if settings.out:
        write_run(run, settings.out)
    return run


def _for_side(settings: Settings, side: str) -> Settings:
    def tell(done: int, total: int, doing: str) -> None:
        if settings.progress:
            settings.progress(done, total, f"{side.replace('_', ' ')}: {doing}")

    out = settings.out / AS_PUBLISHED if settings.out and side == "as_published" else settings.out
    return replace(settings, out=out, progress=tell)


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

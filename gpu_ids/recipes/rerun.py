"""Run a recipe as published and leak-free, and compare both with the paper."""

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
from gpu_ids.recipes.base import VARIANTS, Item, Measured, Recipe, item_figures
from gpu_ids.results.facts import RecipeFacts
from gpu_ids.results.run import RunRecord
from gpu_ids.store.folder import AS_PUBLISHED, check_unused, write_run
from gpu_ids.study.prepare import check_classes
from gpu_ids.study.runner import Runner, Settings
from gpu_ids.study_options import Study

_ANSWERS = {True: "holds", False: "does not hold", None: "cannot tell"}


def rerun(recipe: Recipe, common: Study, inputs: Inputs, settings: Settings) -> RunRecord:
    """Run both variants, and return the leak-free run with the comparison among its ``tables``.

    ``common`` holds the options that the user gave, which apply to both.
    """
    if inputs.test is not None and not recipe.needs_test:
        raise InputError(f"{recipe.name} splits the data itself. Leave out --test.")
    if inputs.data is not None and inputs.test is None and recipe.needs_test:
        raise InputError(
            f"{recipe.name} trains on one file and tests on another. Give --test FILE."
        )
    if settings.out and not settings.resume:
        check_unused(settings.out / AS_PUBLISHED)
    with closing(Runner(common, settings)) as runner:
        # A recipe may use few of the rows, so reading is planned for the smallest possible study.
        minimal = Lineup.of((), "majority")
        data, test = runner.read(runner.resolve(common, minimal, inputs), minimal, inputs)
        if recipe.needs_test and not test:
            more = synthetic_flows(DEMO_ROWS // 4, seed=1)
            test = read_frame("more synthetic flows", more, data.choices)
        check_classes(common, data, test)
        setups = {
            variant: getattr(recipe, variant)(data, test, common.seed) for variant in VARIANTS
        }
        items = recipe.items(setups["leak_free"].data)
        variants = {}
        only = tuple((item.selection, item.model) for item in items)
        lineup = Lineup.of(*zip(*only, strict=True))
        for variant, setup in setups.items():
            # A sample that the recipe draws is repeated by running the recipe.
            flows = Inputs(replace(setup.data, samples=data.samples), setup.test)
            study = replace(common, only=only, **setup.options)
            done = runner.run(study, lineup, flows, _settings_for(settings, variant))
            variants[variant] = Measured(setup, done, item_figures(done, items))

    tables = {
        "comparison": _comparison(recipe, items, variants),
        "claims": _claims(recipe, variants),
    }
    tables |= recipe.tables(variants)
    caveat = _caveat(recipe, data, test)
    published = variants["as_published"].run
    about = RecipeFacts(
        name=recipe.name,
        paper=recipe.paper,
        papers_data=caveat is None,
        data=caveat or f"These flows have the rows and classes of {recipe.data}.",
        departures=list(recipe.departures),
        items={item.name: [item.selection, item.model] for item in items},
        tables=list(tables),
    )
    run = variants["leak_free"].run
    run = replace(
        run, facts=replace(run.facts, recipe=about), tables=tables, as_published=published
    )
    if settings.out:
        write_run(run, settings.out)
    return run


def _settings_for(settings: Settings, variant: str) -> Settings:
    """Give one variant its own folder, and its name in the progress messages."""

    def report_progress(done: int, total: int, doing: str) -> None:
        if settings.progress:
            settings.progress(done, total, f"{variant.replace('_', ' ')}: {doing}")

    out = (
        settings.out / AS_PUBLISHED if settings.out and variant == "as_published" else settings.out
    )
    return replace(settings, out=out, progress=report_progress)


def _comparison(
    recipe: Recipe, items: Sequence[Item], variants: Mapping[str, Measured]
) -> pd.DataFrame:
    """Build ``comparison.csv``: each item's metrics as the paper gives them and in both runs."""
    rows: list[tuple[Any, ...]] = [
        (
            item.name,
            metric,
            item.published.get(metric),
            *(measured.figures.loc[item.name, metric] for measured in variants.values()),
        )
        for item in items
        for metric in recipe.metrics
    ]
    figures = ["published", *VARIANTS]
    frame = pd.DataFrame([*rows, *recipe.totals(variants)], columns=["item", "metric", *figures])
    return frame.astype(dict.fromkeys(figures, np.float64))


def _claims(recipe: Recipe, variants: Mapping[str, Measured]) -> pd.DataFrame:
    """Build ``claims.csv``: whether each claim holds in each run, with the evidence."""
    rows = []
    for claim in recipe.claims:
        row = {"claim": claim.text}
        for variant, measured in variants.items():
            answer, evidence = claim.check(measured)
            if answer is None:
                evidence = evidence.replace("nan", "no result")
            row[variant] = _ANSWERS[answer]
            row[f"{variant}_evidence"] = evidence
        rows.append(row)
    return pd.DataFrame(rows)


def _caveat(recipe: Recipe, data: Dataset, test: Dataset | None) -> str | None:
    """Say why a run on these flows is not a reproduction; None if they are the paper's data."""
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
        theirs = sum(rows for rows, _ in recipe.counts)
        ours = sum(len(part.y) for part in parts)
        cause = (
            f"The paper used {recipe.data} ({theirs:,} flows); these {ours:,} are a sample or "
            "other data"
        )
    return f"{cause}. This is not a reproduction: it only tries the paper's method on them."

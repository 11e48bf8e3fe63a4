"""The Python interface."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from gpu_ids.audit import Audit, run_audit
from gpu_ids.audit.base import Subject
from gpu_ids.backends import BACKENDS, Spec, get_backend, parse_models, parse_selections
from gpu_ids.data.dataset import Choices, Dataset
from gpu_ids.data.load import check_named_columns, read_files, read_frame
from gpu_ids.data.sources import PathLike
from gpu_ids.data.synthetic import synthetic_flows
from gpu_ids.errors import InputError
from gpu_ids.harness.folder import AS_PUBLISHED, Run, check_unused, write_run
from gpu_ids.harness.runner import Progress, run_study
from gpu_ids.harness.study import DEFAULT_MODELS, DEFAULT_SELECT, Study
from gpu_ids.models import Model
from gpu_ids.prepare.table import build_table
from gpu_ids.recipes import get_recipe
from gpu_ids.recipes.base import Setup
from gpu_ids.recipes.rerun import rerun
from gpu_ids.selection import Selector
from gpu_ids.threads import limit_threads

__all__ = [
    "Dataset",
    "Run",
    "audit_flows",
    "bench",
    "load",
    "make_model",
    "make_selector",
    "reproduce",
]

DEMO_ROWS = 10_000
Flows: TypeAlias = PathLike | Sequence[PathLike] | pd.DataFrame
Names = str | Sequence[str]


def load(
    data: Flows,
    *more: PathLike,
    label: str | None = None,
    benign: Names = (),
    keep: Names = (),
    drop: Names = (),
    backend: str = "cpu",
) -> Dataset:
    """Read labelled flows from files, folders, globs or a DataFrame.

    ``label`` names the label column and ``benign`` its benign values, where they cannot be told.
    ``keep`` brings back columns that are left out by their names, and ``drop`` leaves out others.
    """
    choices = _choices(label, benign, keep, drop)
    dataset = _read([*_paths(data), *more] if more else data, choices, backend)
    check_named_columns(dataset, choices)
    return dataset


def bench(
    data: Dataset | Flows | None = None,
    *,
    select: Names = DEFAULT_SELECT,
    models: Names = DEFAULT_MODELS,
    backends: Names = ("auto",),
    folds: int | None = None,
    holdout: float | None = None,
    test: Dataset | Flows | None = None,
    split: str | None = None,
    repeats: int | None = None,
    draws: int = 0,
    multiclass: bool = False,
    scaling: str = "log",
    margin: float = 0.01,
    fpr_margin: float = 0.005,
    seed: int = 0,
    threads: int | None = None,
    balance: bool = False,
    label: str | None = None,
    benign: Names = (),
    keep: Names = (),
    drop: Names = (),
    out: PathLike | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Run:
    """Compare each selection with all features, under each model, on each backend.

    The options are those of ``gpu-ids bench``. Without ``data``, synthetic flows are used.
    With ``out``, each cell is written to that folder as it finishes. ``progress`` is called with
    the cells done, the cells in all and a description. ``executor`` runs the units of work.
    """
    study = Study(
        select=select,
        models=models,
        backends=backends,
        folds=folds,
        holdout=holdout,
        has_test=test is not None,
        split=split,
        repeats=repeats,
        draws=draws,
        multiclass=multiclass,
        scaling=scaling,
        margin=margin,
        fpr_margin=fpr_margin,
        seed=seed,
        threads=threads,
        balance=balance,
    ).settled()
    folder = None if out is None else Path(out).expanduser()
    if folder:
        check_unused(folder)
    dataset, tested = _datasets(data, test, _choices(label, benign, keep, drop), study)
    return run_study(study, dataset, tested, out=folder, progress=progress, executor=executor)


def reproduce(
    recipe: str,
    data: Dataset | Flows | None = None,
    *,
    test: Dataset | Flows | None = None,
    backend: str = "auto",
    seed: int = 0,
    threads: int | None = None,
    label: str | None = None,
    benign: Names = (),
    keep: Names = (),
    drop: Names = (),
    out: PathLike | None = None,
    progress: Progress | None = None,
) -> Run:
    """Rerun a paper. The result is the leak-free run, with ``as_published`` beside it, and
    ``tables["comparison"]`` and ``tables["claims"]``."""
    paper, folder = get_recipe(recipe), None if out is None else Path(out).expanduser()
    common = Study(backends=backend, seed=seed, threads=threads).settled()
    if test is not None and not paper.needs_test:
        raise InputError(f"{recipe} splits the data itself. Leave out --test.")
    if data is not None and test is None and paper.needs_test:
        raise InputError(f"{recipe} trains on one file and tests on another. Give --test FILE.")
    for path in (folder, folder / AS_PUBLISHED) if folder else ():
        check_unused(path)
    dataset, tested = _datasets(data, test, _choices(label, benign, keep, drop), common)
    if paper.needs_test and not tested:
        tested = read_frame(
            "more synthetic flows", synthetic_flows(DEMO_ROWS // 4, 1), dataset.choices
        )

    def run(side: str, setup: Setup) -> Run:
        def tell(done: int, total: int, doing: str) -> None:
            if progress:
                progress(done, total, f"{side.replace('_', ' ')}, {doing}")

        blank = replace(common, folds=None, repeats=None, has_test=setup.test is not None)
        where = folder / AS_PUBLISHED if folder and side == "as_published" else folder
        study = replace(blank, **setup.options)
        return run_study(study, setup.data, setup.test, out=where, progress=tell)

    done = rerun(paper, dataset, tested, common.seed, run)
    if folder:
        write_run(done, folder)
    return done


def audit_flows(data: Dataset | Flows, *, test: Dataset | Flows | None = None) -> Audit:
    """What could mislead in these flows: ``findings``, the most serious first."""
    dataset = data if isinstance(data, Dataset) else load(data)
    if test is not None and not isinstance(test, Dataset):
        test = _read(test, dataset.choices, "cpu")
    return run_audit(Subject(dataset, test, build_table(dataset, test)))


def make_model(
    spec: str, *, backend: str = "auto", seed: int = 0, categorical_features: Any = None
) -> Model:
    """A scikit-learn classifier, such as ``make_model("knn:k=3")``. It does no scaling.

    ``categorical_features`` marks the nominal columns by position, name or mask; a DataFrame's
    ``category`` columns need no mark.
    """
    model = get_backend(backend).model(_single(spec, parse_models([spec])), seed)
    return model.set_params(categorical_features=categorical_features)


def make_selector(
    spec: str, *, backend: str = "auto", seed: int = 0, categorical_features: Any = None
) -> Selector:
    """A scikit-learn selector with ``scores_``, such as ``make_selector("info-gain:k=10")``."""
    selector = get_backend(backend).selector(_single(spec, parse_selections([spec])), seed)
    return selector.set_params(categorical_features=categorical_features)


def _datasets(
    data: Dataset | Flows | None, test: Dataset | Flows | None, choices: Choices, study: Study
) -> tuple[Dataset, Dataset | None]:
    if isinstance(data, Dataset) and choices != Choices():
        raise InputError("the data is already loaded. Give label, benign, keep and drop to load().")
    if data is None and test is not None:
        raise InputError("--test was given without training data. Name the training file too.")
    reader = next(name for name in BACKENDS if name in study.backends)
    with limit_threads(study.threads or 1):
        if data is None:
            data = read_frame("built-in synthetic flows", synthetic_flows(DEMO_ROWS), choices)
        dataset = data if isinstance(data, Dataset) else _read(data, choices, reader)
        check_named_columns(dataset, choices)
        if test is not None and not isinstance(test, Dataset):
            test = _read(test, dataset.choices, reader)
    return dataset, test


def _single(text: str, specs: list[Spec]) -> Spec:
    if specs[1:]:
        raise InputError(f"'{text}' is a sweep of {len(specs)} specs. Give one value.")
    return specs[0]


def _choices(label: str | None, *lists: Any) -> Choices:
    listed = (given if pd.api.types.is_list_like(given) else [given] for given in lists)
    benign, keep, drop = (tuple(map(str, names)) for names in listed)
    return Choices(label, benign, keep, drop)


def _paths(data: Flows) -> list[PathLike]:
    return [data] if isinstance(data, str | os.PathLike) else list(data)


def _read(data: Flows, choices: Choices, backend: str) -> Dataset:
    if isinstance(data, pd.DataFrame):
        return read_frame("DataFrame", data, choices)
    return read_files(_paths(data), choices, get_backend(backend).stage("read").run)

"""The very rows of a run, read again and put through its recipe if it had one."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from gpu_ids.data.cells import fold_names, merge_names, used_names
from gpu_ids.data.dataset import Choices, Dataset, Origin
from gpu_ids.data.labels.values import is_undecided
from gpu_ids.errors import InputError
from gpu_ids.inputs import DEMO_NAME, Flows, Inputs
from gpu_ids.recipes import get_recipe
from gpu_ids.results.facts import Facts
from gpu_ids.results.run import Run


def training_data(run: Run, given: Dataset | Flows | None) -> Dataset:
    facts, stored = run.facts, run.facts.data
    if given is None and stored.name != DEMO_NAME:
        given = [_find(file, run.folder) for file in stored.files]
    is_loaded = isinstance(given, Dataset)
    draws = [draw for draw in stored.samples if draw not in getattr(given, "samples", ())]
    inputs = Inputs(given, None, Choices() if is_loaded else _as_it_read_them(facts))
    opened = inputs.opened()[0]
    # Whether the flows still have the run's columns is checked below, with the rest.
    data = replace(inputs, choices=Choices()).read(opened, None, draws[0] if draws else None)[0]
    for draw in draws[1:]:
        data = data.sample(*draw)
    if facts.recipe:
        data = get_recipe(facts.recipe.name).leak_free(data, None, facts.study.seed).data

    if stored.fingerprint:
        data = _as_studied(data, facts, stored.fingerprint)
        is_same = data.fingerprint(facts.features) == stored.fingerprint
    else:  # an earlier release stored only the files' checksums
        ours, theirs = ([file.sha256 for file in files] for files in (data.origins, stored.files))
        is_same = len(data.y) == stored.rows and (ours == theirs or stored.name == DEMO_NAME)
    if not (is_same and set(facts.features) <= set(map(str, data.X))):
        raise InputError(
            f"{data.name}: the data has changed since the run, or was edited in Python before it, "
            "so its figures would not hold. Give the same flows with --data (in Python, the "
            "edited Dataset as data=), or run the study again."
        )
    return data


def test_data(run: Run, data: Dataset, given: Dataset | Flows | None) -> Dataset | None:
    """The run's test flows, if it had some and they can still be found; or else those given."""
    stored = run.facts.test
    if given is not None:
        return Inputs(data, given).load()[1]
    try:
        files = [_find(file, run.folder) for file in stored.files] if stored else None
        test = Inputs(data, files).load()[1]
    except InputError:
        return None
    if test and stored:
        ours, theirs = ([file.sha256 for file in each] for each in (test.origins, stored.files))
        test = _as_studied(test, run.facts, stored.fingerprint)
        is_same = test.fingerprint(run.facts.features) == stored.fingerprint
        return test if is_same or (not stored.fingerprint and ours == theirs) else None
    return None


def _as_studied(data: Dataset, facts: Facts, fingerprint: str | None) -> Dataset:
    """Return the flows as the release that made the run read them, if that differs from today.

    It folded letter case in every column, read some codes as amounts, and outside Zeek's own logs
    kept Zeek's dash as a value.
    """
    if not fingerprint or data.fingerprint(facts.features) == fingerprint:
        return data
    for keeps_dashes in (False, True):
        X = data.X.copy(deep=False)
        for name in X.select_dtypes("category"):
            values = fold_names(pd.Categorical(X[name]), str.casefold)
            if name not in facts.nominal:
                cells = pd.Series(values, X.index, object).replace({"T": "1", "F": "0"})
                X[name] = pd.to_numeric(cells, errors="coerce").astype(float)
            elif keeps_dashes:
                X[name] = used_names(
                    merge_names(values.codes.astype(int) + 1, ["-", *values.categories])
                )
            else:
                X[name] = values
        earlier = replace(data, X=X, folds_case=True)
        if earlier.fingerprint(facts.features) == fingerprint:
            return earlier
    return data


def _as_it_read_them(facts: Facts) -> Choices:
    """A run keeps its features and its attacks, though a later release might leave some out."""
    stored, options = facts.data, facts.data.options
    attacks = pd.Categorical([name for name in stored.classes if name not in stored.benign])
    undecided = attacks[is_undecided(attacks)].tolist()
    return replace(
        options, keep=(*options.keep, *facts.features), attack=(*options.attack, *undecided)
    )


def _find(file: Origin, folder: Path | None) -> Path:
    """Where the run read it; or by the name that was typed, from here or above the run's folder."""
    name = Path(file.name)
    name = next((parent for parent in name.parents if parent.suffix.lower() == ".zip"), name)
    above = folder.absolute().parents[:2] if folder else ()
    for path in (Path(file.path), name, *(parent / name for parent in above)):
        if path.is_file() and file.parser != "memory":
            return path
    raise InputError(f"{name}: the run's training data is not there. Give it with --data.")

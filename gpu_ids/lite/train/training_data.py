"""Read a run's training and test flows again, and check that they have not changed."""

from dataclasses import replace
from pathlib import Path

from gpu_ids.data.dataset import Dataset, Origin
from gpu_ids.errors import InputError
from gpu_ids.inputs import DEMO_NAME, Flows, Inputs
from gpu_ids.reading_options import ReadingOptions
from gpu_ids.recipes import get_recipe
from gpu_ids.results.run import RunRecord
from gpu_ids.store.migration import flows_as_studied, reading_choices


def training_data(run: RunRecord, given: Dataset | Flows | None) -> Dataset:
    """Return the rows that the run trained on, sampled and prepared as they were then.

    ``given`` replaces the files that the run recorded. Raises ``InputError`` if the rows differ.
    """
    facts = run.facts
    stored = facts.data
    if given is None and stored.name != DEMO_NAME:
        given = [_locate(file, run.folder) for file in stored.files]
    is_loaded = isinstance(given, Dataset)
    draws = [draw for draw in stored.samples if draw not in getattr(given, "samples", ())]
    inputs = Inputs(given, None, ReadingOptions() if is_loaded else reading_choices(facts))
    opened = inputs.opened()[0]
    # Whether the flows still have the run's columns is checked below, with the rest.
    data = replace(inputs, choices=ReadingOptions()).read(
        opened, None, draws[0] if draws else None
    )[0]
    for draw in draws[1:]:
        data = data.sample(*draw)
    if facts.recipe:
        data = get_recipe(facts.recipe.name).leak_free(data, None, facts.study.seed).data

    studied = flows_as_studied(data, facts, stored)
    has_features = set(facts.features) <= set(map(str, data.X))
    if studied is None or len(studied.y) != stored.rows or not has_features:
        raise InputError(
            f"{data.name}: the data has changed since the run, or was edited in Python before it, "
            "so its figures would not hold. Give the same flows with --data (in Python, the "
            "edited Dataset as data=), or run the study again."
        )
    return studied


def test_data(run: RunRecord, data: Dataset, given: Dataset | Flows | None) -> Dataset | None:
    """Return the given test flows; or else the run's own, if they are there and unchanged."""
    stored = run.facts.test
    if given is not None:
        return Inputs(data, given).load()[1]
    try:
        files = [_locate(file, run.folder) for file in stored.files] if stored else None
        test = Inputs(data, files).load()[1]
    except InputError:
        return None
    return flows_as_studied(test, run.facts, stored) if test and stored else None


def _locate(file: Origin, folder: Path | None) -> Path:
    """Find a file that the run read.

    Tried in turn: its absolute path, and the name that was typed, from the working directory and
    from the two folders above the run's.
    """
    name = Path(file.name)
    name = next((parent for parent in name.parents if parent.suffix.lower() == ".zip"), name)
    above = folder.absolute().parents[:2] if folder else ()
    for path in (Path(file.path), name, *(parent / name for parent in above)):
        if path.is_file() and file.parser != "memory":
            return path
    raise InputError(f"{name}: the run's training data is not there. Give it with --data.")

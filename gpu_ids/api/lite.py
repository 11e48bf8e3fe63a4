"""Export a configuration of a run, and load it again."""

from numbers import Real
from pathlib import Path

from gpu_ids.api.flows import DEMO_NAME, Flows, as_choices, open_flows
from gpu_ids.api.runs import load_run
from gpu_ids.backends import portable_backend
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.load import read_all
from gpu_ids.data.sources import PathLike
from gpu_ids.errors import InputError
from gpu_ids.export.file import read_model
from gpu_ids.export.model import LiteModel, check_new
from gpu_ids.export.train import configuration, train
from gpu_ids.harness.folder import Results
from gpu_ids.harness.study import Study
from gpu_ids.recipes import get_recipe


def export_model(
    run: Results | PathLike,
    *,
    select: str,
    model: str,
    max_fpr: float | None = None,
    out: PathLike | None = None,
    data: Dataset | Flows | None = None,
    backend: str = "auto",
) -> LiteModel:
    """Refit one configuration of a run on all its training data; with ``out``, save it too.

    ``data`` is needed where the run's flows were a DataFrame, or their files have moved.
    """
    if max_fpr is not None and not (isinstance(max_fpr, Real) and 0 < float(max_fpr) < 1):
        raise InputError(f"--max-fpr must be a fraction between 0 and 1, not {max_fpr!r}.")
    if out:
        check_new(Path(out).expanduser())
    stored = run if isinstance(run, Results) else load_run(run)
    if stored.info["study"].get("as_published"):
        raise InputError(
            f"{stored.folder}: this run leaks on purpose. Export from the folder above."
        )
    row, trainer = configuration(stored, select, model), portable_backend(backend)
    Study(select=select, models=model).check_libraries()
    lite = LiteModel(train(stored, _training_data(stored, data), row, trainer, max_fpr))
    if out:
        lite.save(out)
    return lite


def load_model(path: PathLike) -> LiteModel:
    """A model that was exported. No code in the file is run."""
    return LiteModel(read_model(Path(path).expanduser(), str(path)))


def _training_data(run: Results, data: Dataset | Flows | None) -> Dataset:
    stored, study = run.info["data"], run.info["study"]
    sample, seed = study.get("sample"), study["seed"]
    if data is None and stored["name"] != DEMO_NAME:
        data = [_find(file, run.folder) for file in stored["files"]]
    if isinstance(data, Dataset):
        dataset = data.sample(sample, seed) if sample else data
    else:
        options = (stored["options"][key] for key in ("label", "benign", "keep", "drop"))
        dataset = read_all(open_flows(data, as_choices(*options)), sample, seed)
    if recipe := run.info.get("recipe"):
        dataset = get_recipe(recipe["name"]).leak_free(dataset, None, seed).data
    same = [own.sha256 for own in dataset.origins] == [file["sha256"] for file in stored["files"]]
    alike = len(dataset.y) == stored["rows"] and set(run.info["features"]) <= set(dataset.X)
    if not alike or not (same or stored["name"] == DEMO_NAME):
        raise InputError(
            f"{dataset.name}: the data has changed since the run, so its figures would not hold. "
            "Give the same flows with --data, or run the study again."
        )
    return dataset


def _find(file: dict[str, str], folder: Path | None) -> Path:
    """Where the run read it; or by the name that was typed, from here or above the run's folder."""
    name = Path(file["name"])
    name = next((own for own in name.parents if own.suffix.lower() == ".zip"), name)
    above = folder.absolute().parents[:2] if folder else ()
    for path in (Path(file.get("path", "")), name, *(parent / name for parent in above)):
        if path.is_file() and file["parser"] != "memory":
            return path
    raise InputError(f"{name}: the run's training data is not there. Give it with --data.")

"""Export a configuration of a run."""

from gpu_ids.api.runs import load_run
from gpu_ids.backends import portable_backend
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.io.sources import PathLike
from gpu_ids.inputs import Flows
from gpu_ids.lite.format.file import check_has_onnx, check_holds_no_rows, is_onnx
from gpu_ids.lite.serve.model import LiteModel, check_new
from gpu_ids.lite.train.configuration import find_configuration
from gpu_ids.lite.train.refit import train
from gpu_ids.lite.train.training_data import test_data, training_data
from gpu_ids.options import RATE, SWITCH, as_path
from gpu_ids.results.run import Run


def export_model(
    run: Run | PathLike,
    *,
    select: str | None = None,
    model: str | None = None,
    max_fpr: float | str | None = None,
    out: PathLike | None = None,
    data: Dataset | Flows | None = None,
    test: Dataset | Flows | None = None,
    backend: str = "auto",
    include_training_rows: bool = False,
) -> LiteModel:
    """Refit one configuration of a run on all its training data.

    Parameters
    ----------
    run : Run or path
        The study that measured it.
    select, model : str
        As the run's summary or search names them; with neither, its recommendation. Estimators of
        your own cannot be exported.
    max_fpr : float, or a ratio such as ``"50/1000000"``
        Set the threshold for this false-positive rate, on rows held out; by default the study's.
    out : path
        A new file to save the model in. One that ends in ``.onnx`` is written as ONNX.
    data : path, list of paths, DataFrame or Dataset
        The run's flows, where they were made or changed in Python, or their files have moved.
    test : as ``data``
        Labelled flows to check the model on: by default the run's test files, if it had any.
    backend : str
        ``auto``, ``cuda`` or ``cpu``.
    include_training_rows : bool
        Allow a ``knn``, ``svm`` or ``stacking`` model to be saved with its training rows.

    Returns
    -------
    LiteModel

    Examples
    --------
    >>> import gpu_ids
    >>> run = gpu_ids.bench(select="info-gain:k=4", models="knn", sample=500)
    >>> gpu_ids.export_model(run, select="info-gain:k=4", model="knn")
    <LiteModel: knn on 4 features>
    """
    budget = None if max_fpr is None else RATE.check("--max-fpr", max_fpr)
    include_training_rows = SWITCH.check("--include-training-rows", include_training_rows)
    if out:
        check_new(as_path("--out", out))
    stored = run if isinstance(run, Run) else load_run(run)
    chosen, trainer = find_configuration(stored, select, model), portable_backend(backend)
    if out and is_onnx(as_path("--out", out)):
        check_has_onnx(chosen.model.steps[0].name)
    if out and not include_training_rows:
        check_holds_no_rows(chosen.model.steps[0].name)
    flows = training_data(stored, data)
    trained = train(stored, flows, test_data(stored, flows, test), chosen, trainer, budget)
    lite = LiteModel(trained, include_training_rows)
    if out:
        lite.save(out)
    return lite

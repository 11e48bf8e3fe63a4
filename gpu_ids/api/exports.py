"""``export_model``: turn one selection and model of a run into a model that scores new flows."""

from gpu_ids.api.runs import Run, load_run
from gpu_ids.backends import portable_backend
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.io.output import check_new
from gpu_ids.data.io.sources import PathLike
from gpu_ids.inputs import Flows
from gpu_ids.lite.format.file import check_has_onnx, check_holds_no_rows, is_onnx
from gpu_ids.lite.serve.model import LiteModel
from gpu_ids.lite.train.configuration import find_configuration
from gpu_ids.lite.train.refit import train
from gpu_ids.lite.train.training_data import test_data, training_data
from gpu_ids.options import RATE, SWITCH, as_path
from gpu_ids.results.run import RunRecord
from gpu_ids.study_options import Study
from gpu_ids.threads import idle_threads, limit_threads, thread_count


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
    threads: int | None = None,
) -> LiteModel:
    """Refit one selection and model of a run on all its training data.

    Parameters
    ----------
    run : Run or path
        The study that measured this selection and model.
    select, model : str
        Their names in the run's summary or search. With neither, the run's recommendation is
        exported. A selector of your own gives its list of features; a model or a transformer of
        your own cannot be exported.
    max_fpr : float, or a ratio such as ``"50/1000000"``
        Set the threshold for this false-positive rate on held-out rows. The default is the study's.
    out : path
        A new file to save the model in. One that ends in ``.onnx`` is written as ONNX.
    data : path, list of paths, DataFrame or Dataset
        The run's flows. Give them if they were made or changed in Python, or the files have moved.
    test : as ``data``
        Labelled flows to check the model on: by default the run's test files, if it had any.
    backend : str
        ``auto``, ``cuda`` or ``cpu``.
    include_training_rows : bool
        Allow a ``knn``, ``svm`` or ``stacking`` model to be saved with its training rows.
    threads : int
        The number of threads. By default all the cores; for XGBoost and LightGBM, the idle ones.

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
    target_fpr = None if max_fpr is None else RATE.check("--max-fpr", max_fpr)
    include_training_rows = SWITCH.check("--include-training-rows", include_training_rows)
    if out:
        check_new(as_path("--out", out))
    record = run if isinstance(run, RunRecord) else load_run(run)
    configuration = find_configuration(record, select, model)
    training_backend = portable_backend(backend)
    model_name = configuration.model.steps[0].name
    if out and is_onnx(as_path("--out", out)):
        check_has_onnx(model_name)
    if out and not include_training_rows:
        check_holds_no_rows(model_name)
    # Boosting's threads spin while they wait for each other, so one that lacks a core stalls all.
    steps = {step.name for step in (*configuration.selection.steps, *configuration.model.steps)}
    default_threads = idle_threads if steps & {"xgboost", "lightgbm"} else thread_count
    with limit_threads(Study(threads=threads).threads or default_threads()):
        flows = training_data(record, data)
        test_flows = test_data(record, flows, test)
        trained = train(record, flows, test_flows, configuration, training_backend, target_fpr)
    lite = LiteModel(trained, include_training_rows)
    if out:
        lite.save(out)
    return lite

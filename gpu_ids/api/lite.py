"""Load an exported model."""

from gpu_ids.data.io.sources import PathLike
from gpu_ids.lite.format.file import read_model
from gpu_ids.lite.serve.model import LiteModel
from gpu_ids.options import as_path


def load_model(path: PathLike) -> LiteModel:
    """Open a model that was exported. No code in the file is run.

    Parameters
    ----------
    path : path
        What ``export_model`` or ``gpu-ids export`` wrote.

    Returns
    -------
    LiteModel

    Examples
    --------
    >>> import gpu_ids
    >>> run = gpu_ids.bench(select=[], models="logistic", sample=500)
    >>> _ = gpu_ids.export_model(run, select="all", model="logistic", out="lite.model")
    >>> gpu_ids.load_model("lite.model").classes
    ['benign', 'attack']
    """
    # Any training rows in it were allowed to leave when it was written.
    return LiteModel(
        read_model(as_path("a model file", path), str(path)), include_training_rows=True
    )

"""``load_model``: open an exported model. It is apart from the export so that it imports little."""

from gpu_ids.data.io.sources import PathLike
from gpu_ids.lite.format.file import read_model
from gpu_ids.lite.serve.model import LiteModel
from gpu_ids.options import as_path


def load_model(path: PathLike) -> LiteModel:
    """Open a model that was exported. No code in the file is run.

    Parameters
    ----------
    path : path
        A file written by ``export_model`` or ``gpu-ids export``.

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
    contents = read_model(as_path("a model file", path), str(path))
    # If the file holds training rows, its author already agreed to save them.
    return LiteModel(contents, include_training_rows=True)

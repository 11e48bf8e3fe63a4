"""``load``: read labelled flows from files or from memory."""

from typing import Any

from gpu_ids.api.keywords import check_keywords, with_keywords
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.io.sources import PathLike, as_paths
from gpu_ids.inputs import Flows, Inputs
from gpu_ids.study_options import Study


@with_keywords(reading_before="sample")
def load(
    data: Flows, *more: PathLike, sample: int | None = None, seed: int = 0, **options: Any
) -> Dataset:
    """Read labelled flows.

    Parameters
    ----------
    data, *more : paths, a frame or an array
        Flow files, captures, folders or globs; or a frame of pandas, Polars, PyArrow or cuDF.
        With a frame, or a NumPy or CuPy array, ``label`` may be an array of the labels.
    {reading options}
    sample : int
        Draw a stratified sample of this many rows. Only the sample is held in memory.
    seed : int
        The seed of that sample.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> import gpu_ids, pandas as pd
    >>> frame = pd.DataFrame({"Src IP": ["a", "b"], "bytes": [40, 900], "kind": ["ok", "dos"]})
    >>> data = gpu_ids.load(frame, label="kind", benign="ok")
    >>> data, list(data.excluded)
    (<Dataset: 2 flows, 1 attacks, 1 features>, ['Src IP'])
    """
    check_keywords(load, options)
    flows = [*as_paths(data), *more] if more else data
    inputs = Inputs.from_keywords(flows, None, options)
    return inputs.load(Study(sample=sample, seed=seed).draw)[0]

"""Load flows."""

from gpu_ids.data.dataset import Dataset
from gpu_ids.data.io.sources import PathLike
from gpu_ids.inputs import Flows, Inputs, Names, as_choices, as_paths
from gpu_ids.study_options import Study


def load(
    data: Flows,
    *more: PathLike,
    label: str | None = None,
    benign: Names = (),
    keep: Names = (),
    drop: Names = (),
    attack: Names = (),
    nominal: Names = (),
    columns: Names = (),
    label_from_name: bool = False,
    sample: int | None = None,
    seed: int = 0,
) -> Dataset:
    """Read labelled flows.

    Parameters
    ----------
    data, *more : paths, or a DataFrame
        Files, folders or globs.
    label : str
        The label column, where it cannot be told.
    benign, attack : str or list of str
        The labels on each side, where they cannot be told. ``*`` stands for any text.
    keep, drop : str or list of str
        Bring back columns that are left out; and leave out others.
    nominal : str or list of str
        Columns whose numbers are codes, and not amounts.
    columns : list of str, or one with commas
        The names of the columns, for files that have no header.
    label_from_name : bool
        Take each flow's class from the name of its file.
    sample : int
        Draw that many rows, with every class. No more than those are held in memory.
    seed : int
        Seeds that sample.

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
    flows = [*as_paths(data), *more] if more else data
    inputs = Inputs(flows, None, as_choices(locals()))
    return inputs.load(Study(sample=sample, seed=seed).draw)[0]

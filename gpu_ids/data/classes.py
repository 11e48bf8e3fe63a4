"""Each row's class, from all the files' label columns; and a sample that keeps every class."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from gpu_ids.data.cells import merge_names
from gpu_ids.data.columns import MAX_NAMES
from gpu_ids.data.dataset import Choices
from gpu_ids.data.labels import benign_rows, label_key, refines
from gpu_ids.data.reader import Labels, Reader
from gpu_ids.data.sampling import Draw
from gpu_ids.errors import InputError

_Kind = tuple[str, ...]
"""What a row has in the label column, and in the second labels."""
_MOST_KINDS = 100_000


def classes_of(where: str, labels: Labels, choices: Choices) -> tuple[pd.Categorical, np.ndarray]:
    """The class names, and a mask of the benign rows."""
    names = labels.first
    _check_count(where, labels)
    benign = benign_rows(where, labels.name, names, choices.benign)
    for second in () if choices.label else labels.others.values():
        if refines(second, names, benign):
            # Some sets name the attacks only, and leave the cell empty for benign flows.
            codes = np.where(second.isna(), len(second.categories), second.codes)
            names = merge_names(codes, [*second.categories, "Benign"], label_key)
            names = names.remove_unused_categories()
    return names, benign


def sampler(
    where: str, readers: Sequence[Reader], rows: int, seed: int
) -> Callable[[Labels], np.ndarray] | None:
    """Count the classes in one pass, and return what picks the sample's rows in the next."""
    seconds = [
        key for key in readers[0].second_labels if all(key in r.second_labels for r in readers)
    ]
    sizes, name = Counter[_Kind](), ""
    for labels in (labels for reader in readers for labels in reader.labels()):
        _check_count(where, labels)
        kinds, kind = _kinds(labels, seconds)
        sizes.update(dict(zip(kinds, np.bincount(kind).tolist(), strict=True)))
        name = name or labels.name
        while len(sizes) > _MOST_KINDS and seconds:  # such as a score, which names no class
            seconds.pop()
            merged = pd.Series(sizes).groupby(lambda kind: kind[:-1]).sum()
            sizes = Counter(merged.to_dict())
    if sizes.total() <= rows:
        return None
    first, *others = (
        merge_names(np.arange(len(sizes)), column, label_key) for column in zip(*sizes, strict=True)
    )
    census = Labels(name, first, dict(zip(seconds, others, strict=True)))
    classes = classes_of(where, census, readers[0].choices)[0]
    if rows < len(classes.categories):
        raise InputError(
            f"{where}: --sample {rows} cannot keep all {len(classes.categories)} classes. Raise it."
        )
    class_of = dict(zip(sizes, classes.codes.tolist(), strict=True))
    draw = Draw(np.bincount(classes.codes, list(sizes.values())).astype(np.int64), rows, seed)

    def wanted(labels: Labels) -> np.ndarray:
        kinds, kind = _kinds(labels, seconds)
        if not all(each in class_of for each in kinds):
            raise InputError(f"{where}: it changed while it was read. Run again.")
        return draw.picks(np.array([class_of[each] for each in kinds])[kind])

    return wanted


def _kinds(labels: Labels, seconds: list[str]) -> tuple[list[_Kind], np.ndarray]:
    """The distinct kinds in a batch, and each row's."""
    columns, kind = [labels.first, *(labels.others[key] for key in seconds)], np.int64(0)
    for column in columns:
        kind = pd.factorize(kind * (len(column.categories) + 1) + column.codes)[0]
    first = np.unique(kind, return_index=True)[1]
    spelt = (np.array([*column.categories, ""], object)[column.codes[first]] for column in columns)
    return list(zip(*spelt, strict=True)), np.asarray(kind)


def _check_count(where: str, labels: Labels) -> None:
    if (count := len(labels.first.categories)) > MAX_NAMES:
        raise InputError(
            f"{where}: column '{labels.name}' has {count:,} different values, too many for a "
            f"label (the limit is {MAX_NAMES:,}). Name the label with --label COLUMN."
        )

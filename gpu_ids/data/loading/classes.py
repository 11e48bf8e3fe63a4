"""Each row's class, from all the files' label columns; and a sample that keeps every class."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from gpu_ids.data.cells import merge_names, used_names
from gpu_ids.data.columns.growing import MAX_NAMES
from gpu_ids.data.columns.synonyms import one_name_an_attack
from gpu_ids.data.dataset import Choices
from gpu_ids.data.io.decimals import NUMBER
from gpu_ids.data.labels.values import (
    benign_rows,
    is_benign_name,
    is_binary,
    is_undecided,
    keys_of,
    label_key,
)
from gpu_ids.data.loading.reader import Labels, Reader
from gpu_ids.data.names import SECOND_LABEL, why_not_a_feature
from gpu_ids.data.sampling import Draw
from gpu_ids.errors import InputError

_Kind = tuple[str, ...]
"""What a row has in the label column, and in the second labels."""
_MOST_KINDS = 100_000
_MOST_CLASSES = 200
_VAGUE = {
    "1",
    "0",
    "true",
    "false",
    "attack",
    "attacks",
    "malicious",
    "anomaly",
    "attacker",
    "victim",
}
_NO_CLASSES = "description|id$|tool|scenario|score|difficulty|cve"


def classes_of(
    where: str, labels: Labels, choices: Choices, usual: Iterable[str]
) -> tuple[pd.Categorical, np.ndarray]:
    """The class names, and a mask of the benign rows. ``usual`` are the layouts' benign labels.

    Only which labels occur together counts, and not how often, so a census gives the same classes.
    """
    names = labels.first
    _check_count(where, labels)
    benign = benign_rows(where, labels.name, names, choices.benign, choices.attack, usual)
    is_turned = False
    if is_binary(keys_of(names)) and not (choices.benign or choices.attack):
        by_text = _by_text(where, labels, benign, may_ask=not choices.label)
        benign, is_turned = by_text, not np.array_equal(by_text, benign)
    for key, second in labels.others.items() if is_turned or not choices.label else ():
        if not re.search(_NO_CLASSES, key):
            names = _refined(names, second, benign)
    return one_name_an_attack(names), benign


def _by_text(where: str, labels: Labels, benign: np.ndarray, may_ask: bool) -> np.ndarray:
    """Where a text label stands beside a 0/1 one, it says which number means benign."""
    for key, text in labels.others.items():
        says_benign, is_known = is_benign_name(text), ~(text.isna() | is_undecided(text))
        if not says_benign.any() or np.array_equal(says_benign[is_known], benign[is_known]):
            continue
        if np.array_equal(says_benign[is_known], ~benign[is_known]):
            return ~benign
        if may_ask and why_not_a_feature(key) == SECOND_LABEL:
            row = np.flatnonzero(is_known & (says_benign != benign))[0]
            raise InputError(
                f"{where}: its labels contradict each other: some flows have '{labels.first[row]}' "
                f"in '{labels.name}' and '{text[row]}' in '{key}'. Choose one with --label COLUMN."
            )
    return benign


def _refined(names: pd.Categorical, second: pd.Categorical, benign: np.ndarray) -> pd.Categorical:
    """With the second label's names, if it tells the kinds of attack where ``names`` say less."""
    named = ~(benign | second.isna() | is_undecided(second))
    finer, before, on_benign = (
        {label_key(name) for name in used_names(column[rows]).categories}
        for column, rows in ((second, named), (names, ~benign), (second, benign))
    )
    is_text = not any(NUMBER.fullmatch(key) or key in ("true", "false") for key in finer)
    is_finer = len(finer) > len(before) or (
        is_text and before <= _VAGUE and len(finer) >= min(len(before), 2)
    )
    if (
        not is_finer
        or finer & on_benign
        or len(finer) > _MOST_CLASSES
        or (len(on_benign) > 1 and not is_text)
    ):
        return names
    # Some sets name the attacks only, and have a dash or nothing for the benign flows.
    spelt = [*second.categories, *names.categories, "Benign"]
    codes = np.where(named, second.codes, names.codes.astype(np.int32) + len(second.categories))
    if len(on_benign) == 1 and is_benign_name(second)[benign].all():
        codes[benign] = second.codes[benign]
    elif is_binary(keys_of(names)):
        codes[benign] = len(spelt) - 1
    return used_names(merge_names(codes, spelt, label_key))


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
    classes = classes_of(where, census, readers[0].choices, usual_benign(readers))[0]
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


def usual_benign(readers: Sequence[Reader]) -> set[str]:
    return {name for reader in readers for name in reader.stream.dialect.benign.split()}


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

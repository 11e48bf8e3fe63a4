"""Decide each row's class from the label columns, and draw a sample that keeps every class.

A file may have several label columns, such as a 0/1 label and the attack's name. One is the main
label, and the others are called *second labels*.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from gpu_ids.data.cells import drop_unused_names, merge_names
from gpu_ids.data.columns.growing import MAX_NAMES
from gpu_ids.data.columns.synonyms import merge_attack_synonyms
from gpu_ids.data.io.decimals import NUMBER
from gpu_ids.data.labels.values import (
    benign_rows,
    is_benign_name,
    is_binary,
    is_undecided,
    keys_of,
    label_key,
)
from gpu_ids.data.loading.file_table import Labels
from gpu_ids.data.loading.reader import Reader
from gpu_ids.data.names import SECOND_LABEL, why_not_a_feature
from gpu_ids.data.sampling import Draw
from gpu_ids.errors import InputError
from gpu_ids.reading_options import ReadingOptions

_Combination = tuple[str, ...]
"""The values that a row has in the main label and in each second label."""
_MOST_COMBINATIONS = 100_000
_MOST_CLASSES = 200
_VAGUE_LABELS = {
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
_NOT_CLASS_COLUMNS = "description|id$|tool|scenario|score|difficulty|cve"


def classes_of(
    where: str, labels: Labels, choices: ReadingOptions, layout_benign: Iterable[str]
) -> tuple[pd.Categorical, np.ndarray]:
    """Return each row's class name, and a mask of the benign rows.

    ``layout_benign`` are the labels that the layouts define as benign. The result depends only on
    which labels occur together and not on how often, so one row of each combination gives the same
    classes as the whole file.
    """
    names = labels.main
    _check_count(where, labels)
    benign = benign_rows(where, labels.name, names, choices.benign, choices.attack, layout_benign)
    is_inverted = False
    if is_binary(keys_of(names)) and not (choices.benign or choices.attack):
        by_text = _benign_by_text_label(where, labels, benign, refuse_conflicts=not choices.label)
        is_inverted = not np.array_equal(by_text, benign)
        benign = by_text
    if is_inverted or not choices.label:
        for key, second in labels.others.items():
            if not re.search(_NOT_CLASS_COLUMNS, key):
                names = _refine_classes(names, second, benign)
    return merge_attack_synonyms(names), benign


def _benign_by_text_label(
    where: str, labels: Labels, benign: np.ndarray, refuse_conflicts: bool
) -> np.ndarray:
    """Return the benign mask of a 0/1 label, inverted if a text label shows that 1 means benign."""
    for key, text in labels.others.items():
        says_benign = is_benign_name(text)
        is_known = ~(text.isna() | is_undecided(text))
        if not says_benign.any() or np.array_equal(says_benign[is_known], benign[is_known]):
            continue
        if np.array_equal(says_benign[is_known], ~benign[is_known]):
            return ~benign
        if refuse_conflicts and why_not_a_feature(key) == SECOND_LABEL:
            row = np.flatnonzero(is_known & (says_benign != benign))[0]
            raise InputError(
                f"{where}: its labels contradict each other: some flows have '{labels.main[row]}' "
                f"in '{labels.name}' and '{text[row]}' in '{key}'. Choose one with --label COLUMN."
            )
    return benign


def _refine_classes(
    names: pd.Categorical, second: pd.Categorical, benign: np.ndarray
) -> pd.Categorical:
    """Return a second label's classes if they are more detailed, and otherwise ``names``."""
    is_named_attack = ~(benign | second.isna() | is_undecided(second))
    main_attacks = keys_of(drop_unused_names(names[~benign]))
    second_attacks = keys_of(drop_unused_names(second[is_named_attack]))
    second_benign = keys_of(drop_unused_names(second[benign]))
    is_text = not any(NUMBER.fullmatch(key) or key in ("true", "false") for key in second_attacks)
    is_finer = len(second_attacks) > len(main_attacks) or (
        is_text
        and main_attacks <= _VAGUE_LABELS
        and len(second_attacks) >= min(len(main_attacks), 2)
    )
    if (
        not is_finer
        or second_attacks & second_benign
        or len(second_attacks) > _MOST_CLASSES
        or (len(second_benign) > 1 and not is_text)
    ):
        return names
    # Some sets name the attacks only, and have a dash or nothing for the benign flows.
    spellings = [*second.categories, *names.categories, "Benign"]
    codes = np.where(
        is_named_attack, second.codes, names.codes.astype(np.int32) + len(second.categories)
    )
    if len(second_benign) == 1 and is_benign_name(second)[benign].all():
        codes[benign] = second.codes[benign]
    elif is_binary(keys_of(names)):
        codes[benign] = len(spellings) - 1
    return drop_unused_names(merge_names(codes, spellings, label_key))


def make_row_picker(
    where: str, readers: Sequence[Reader], rows: int, seed: int
) -> Callable[[Labels], np.ndarray] | None:
    """Count the classes in a first pass, and return a function that picks the sample in a second.

    The function takes a batch's labels, and returns a mask of its rows that are in the sample. The
    result is None if the tables have no more than ``rows`` rows.
    """
    second_keys = [
        key for key in readers[0].second_labels if all(key in r.second_labels for r in readers)
    ]
    sizes = Counter[_Combination]()
    name = ""
    for labels in chain.from_iterable(reader.labels() for reader in readers):
        _check_count(where, labels)
        combinations, combination = _combinations(labels, second_keys)
        sizes.update(dict(zip(combinations, np.bincount(combination).tolist(), strict=True)))
        name = name or labels.name
        # A column with this many values, such as a score, does not name classes.
        while len(sizes) > _MOST_COMBINATIONS and second_keys:
            second_keys.pop()
            merged = pd.Series(sizes).groupby(lambda combination: combination[:-1]).sum()
            sizes = Counter(merged.to_dict())
    if sizes.total() <= rows:
        return None
    main, *others = (
        merge_names(np.arange(len(sizes)), column, label_key) for column in zip(*sizes, strict=True)
    )
    all_combinations = Labels(name, main, dict(zip(second_keys, others, strict=True)))
    classes = classes_of(
        where, all_combinations, readers[0].choices, layout_benign_labels(readers)
    )[0]
    if rows < len(classes.categories):
        raise InputError(
            f"{where}: --sample {rows} cannot keep all {len(classes.categories)} classes. Raise it."
        )
    class_of = dict(zip(sizes, classes.codes.tolist(), strict=True))
    draw = Draw(np.bincount(classes.codes, list(sizes.values())).astype(np.int64), rows, seed)

    def pick_rows(labels: Labels) -> np.ndarray:
        combinations, combination = _combinations(labels, second_keys)
        if not all(each in class_of for each in combinations):
            raise InputError(f"{where}: it changed while it was read. Run again.")
        return draw.picks(np.array([class_of[each] for each in combinations])[combination])

    return pick_rows


def layout_benign_labels(readers: Sequence[Reader]) -> set[str]:
    """Return the labels that the tables' layouts define as benign."""
    return {name for reader in readers for name in reader.stream.dialect.benign.split()}


def _combinations(labels: Labels, second_keys: list[str]) -> tuple[list[_Combination], np.ndarray]:
    """Return the distinct combinations of labels in a batch, and each row's index among them."""
    columns = [labels.main, *(labels.others[key] for key in second_keys)]
    combination = np.int64(0)
    for column in columns:
        combination = pd.factorize(combination * (len(column.categories) + 1) + column.codes)[0]
    first_rows = np.unique(combination, return_index=True)[1]
    spellings = (
        np.array([*column.categories, ""], object)[column.codes[first_rows]] for column in columns
    )
    return list(zip(*spellings, strict=True)), np.asarray(combination)


def _check_count(where: str, labels: Labels) -> None:
    if (count := len(labels.main.categories)) > MAX_NAMES:
        raise InputError(
            f"{where}: column '{labels.name}' has {count:,} different values, too many for a "
            f"label (the limit is {MAX_NAMES:,}). Name the label with --label COLUMN."
        )

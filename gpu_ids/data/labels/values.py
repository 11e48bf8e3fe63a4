"""Find the label column, and decide which of its values are benign, attacks or undecided.

Labels are compared by their *key* (``label_key``), which ignores letter case and spacing.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from gpu_ids.data.cells import MISSING, merge_names, merge_spellings
from gpu_ids.data.labels.keys import label_key
from gpu_ids.data.names import (
    SECOND_LABEL,
    VERDICT,
    column_key,
    is_behaviour,
    is_measure,
    label_rank,
    may_name_classes,
    why_not_a_feature,
    words_key,
)
from gpu_ids.errors import InputError, NoLabels, join_truncated, nearest_name

UNDECIDED = "labelled unknown, background or outlier"
_BENIGN = re.compile(r"(benign|normal)([ _-]?traffic)?|benign[ _-].*|flow=(from-|to-)?normal.*")
_UNDECIDED = re.compile(
    r"unknown|outliers?|background([ _-]traffic)?|undetermined|-+|\(empty\)"
    r"|flow=(?!.*(botnet|malware|malicious|attack|normal)).*|flow=(from-|to-)?background.*"
)
_ATTACK = re.compile(
    r"(.*[ _-])?(malicious|malware|attacks?|anomaly|anomalous|abnormal|intrusion|d?dos|botnet|bot"
    r"|(port ?)?scan|probe|flood|brute[ _-]?force|exploits?|neptune|smurf)([ _-].*)?"
)
_AMBIGUOUS_NAME = "(class|category|target|outcome)$"
_SAYS_BENIGN = r"(^|_)(benign|normal|legit(imate)?|clean|safe|good|ok)(_|$)"


def tidy_labels(names: pd.Categorical) -> pd.Categorical:
    """Give each class one spelling, and make placeholders such as NeedManualLabel missing."""
    names = merge_spellings(names, str.casefold)
    return merge_names(names.codes, [_tidy(name) for name in names.categories], label_key)


def _tidy(name: str) -> str:
    # CICIDS2017's dash in "Web Attack – XSS" has been mis-encoded in several ways,
    # and KDD'99 ends every label with a dot.
    name = re.sub(r"\s+(ï¿1⁄2|[\ufffd\x96–—])\s+", " - ", name)
    return re.sub(r"(?<=\d)[.,]0+$|(?<=\w)\.$", "", name)


def labels_in_paths(paths: Sequence[str], benign: Sequence[str] = ()) -> list[str]:
    """Return the class of each file, for ``--label-from-name``.

    It is the file's name, unless no file is named as benign and either a folder is, or the files
    all have the same name. Then it is the name of the file's folder.
    """
    files = [_label_in_name(path) for path in paths]
    folders = [Path(path).absolute().parent.name for path in paths]

    def has_benign(names: list[str]) -> bool:
        keys = set(map(label_key, names))
        return bool(matching(keys, benign)) or any(map(_BENIGN.fullmatch, keys))

    are_alike = len(set(files)) == 1 and len(set(folders)) > 1
    return folders if not has_benign(files) and (are_alike or has_benign(folders)) else files


def _label_in_name(where: str) -> str:
    """Return the class in a file's name: ``DoS2_train.pcap.csv`` gives ``DoS``."""
    stem = re.sub(r"(\.[A-Za-z]\w{1,8})+$", "", PurePath(where).name)
    return re.sub(r"(?i)(?<=[a-z])([ _-]*\d+|[ _-]+(train|test)(ing)?)+$", "", stem)


def find_label(
    where: str,
    names: Sequence[str],
    wanted: str | None,
    first_cells: Callable[[int], list[str]],
    few_values: Callable[[], dict[int, list[str]]],
    user_named_labels: bool = False,
) -> int:
    """Return the position of the label column, found by its name or else by its values.

    ``wanted`` is the user's name for the column, if any. ``first_cells`` returns a column's first
    cells, and ``few_values`` the distinct values of the columns that have few. If the user named
    labels with ``--benign`` or ``--attack``, the values need not look like labels.
    """
    if wanted and names.count(wanted.strip()) == 1:
        return names.index(wanted.strip())
    if wanted:
        by_name = [j for j, name in enumerate(names) if column_key(name) == column_key(wanted)]
        if not by_name:
            raise NoLabels(f"{where}: no label column '{wanted}'. {nearest_name(wanted, names)}")
    else:
        ranks = {j: rank for j, name in enumerate(names) if (rank := label_rank(name)) is not None}
        by_name = sorted(ranks, key=lambda j: ranks[j])
    if len(by_name) > 1:  # a column that holds only placeholders is passed over
        by_name = [next((j for j in by_name if has_labels(first_cells(j))), by_name[0])]
    if by_name:
        # A column called "class" or "category" may hold something else, such as applications.
        is_ambiguous = re.match(_AMBIGUOUS_NAME, column_key(names[by_name[0]]))
        if wanted or user_named_labels or not is_ambiguous:
            return by_name[0]

    values = few_values()
    by_values = [j for j, cells in values.items() if _are_certainly_labels(names[j], cells)]
    by_values = [j for j in by_values if why_not_a_feature(names[j]) != VERDICT] or by_values
    if by_name:
        cells = values.get(by_name[0], [])
        holds_codes = all(re.fullmatch(r"[-\d.]+|True|False", cell) for cell in cells)
        return by_values[0] if len(by_values) == 1 and not holds_codes else by_name[0]
    if len(by_values) == 1:
        return by_values[0]
    raise _no_label_error(where, names, values, by_values)


def _no_label_error(
    where: str, names: Sequence[str], values: dict[int, list[str]], candidates: list[int]
) -> NoLabels:
    """Return the error for a table with no clear label, suggesting the likeliest columns."""
    unexplained = [
        j
        for j in values
        if len(values[j]) > 1
        and not (is_measure(names[j]) or is_behaviour(names[j]))
        and why_not_a_feature(names[j]) in (None, SECOND_LABEL, VERDICT)
    ]
    likely = candidates or sorted(unexplained, key=lambda j: len(values[j]))
    listed = join_truncated((f"'{names[j]}' ({join_truncated(values[j], 3)})" for j in likely), 4)
    hint = f"It could be {listed}. " if likely else ""
    return NoLabels(
        f"{where}: no label column among {join_truncated(names)}. {hint}"
        "Name it with --label COLUMN or, if each file holds one class, give --label-from-name."
    )


def _are_certainly_labels(name: str, cells: list[str]) -> bool:
    """Whether these values are surely labels. "normal" alone could be a priority or a state."""
    keys = {label_key(_tidy(cell)) for cell in cells}
    benign = {key for key in keys if _BENIGN.fullmatch(key)}
    attacks = {key for key in keys if _ATTACK.fullmatch(key)}
    if any(key.startswith("benign") for key in benign) or (benign and attacks):
        return True
    return bool(keys) and keys in (benign, attacks) and may_name_classes(name)


def has_labels(cells: Iterable[str]) -> bool:
    """Whether any cell holds something other than a placeholder or a missing value."""
    return any(label_key(cell) not in MISSING for cell in cells)


def is_benign_name(labels: pd.Categorical) -> np.ndarray:
    """Return a mask of the rows whose label says "benign" or "normal"."""
    return rows_with(labels, {key for key in keys_of(labels) if _BENIGN.fullmatch(key)})


def is_undecided(labels: pd.Categorical, claimed: Iterable[str] = ()) -> np.ndarray:
    """Return a mask of the rows whose label, such as "unknown", is neither benign nor an attack.

    Labels that match a pattern in ``claimed`` are not undecided.
    """
    keys = {key for key in keys_of(labels) if _UNDECIDED.fullmatch(key)}
    return rows_with(labels, keys - matching(keys, claimed))


def matching(keys: Collection[str], patterns: Iterable[str]) -> set[str]:
    """Return the keys that match any pattern. A pattern is a label, or uses ``*`` and ``?``."""
    found = set()
    for pattern in (label_key(_tidy(pattern.strip())) for pattern in patterns):
        if pattern in keys:
            found.add(pattern)
        else:
            found.update(key for key in keys if fnmatchcase(key, pattern))
    return found


def benign_rows(
    where: str,
    column: str,
    labels: pd.Categorical,
    benign: Sequence[str] = (),
    attack: Sequence[str] = (),
    layout_benign: Iterable[str] = (),
) -> np.ndarray:
    """Return a mask of the benign rows, or refuse the labels if none can be identified as benign.

    The first of these rules that gives any label decides. The benign labels are those that the
    user's ``benign`` patterns match; or those that are plainly benign or in ``layout_benign``; or
    those that the user's ``attack`` patterns do not match.
    """
    keys = keys_of(labels)
    named_benign = matching(keys, benign)
    named_attacks = matching(keys, attack)
    decided = {key for key in keys if not _UNDECIDED.fullmatch(key)}
    inferred: set[str] = set()
    # Naming only undecided labels as benign, such as "unknown", leaves the others to be inferred.
    if not named_benign & decided:
        inferred = _certainly_benign(decided, column) | matching(keys, layout_benign)
        inferred -= named_attacks
    if not inferred and not named_benign and named_attacks & decided:
        inferred = decided
    benign_keys = (inferred | named_benign) - named_attacks
    matched_nothing = len(benign) > 0 and not named_benign
    if benign_keys and not matched_nothing:
        return rows_with(labels, benign_keys)
    classes = list(labels.categories)
    if len(classes) == 1:
        raise InputError(
            f"{where}: every flow is of one class, '{classes[0]}'. "
            "Add a file so that there are both benign flows and attacks or, if the names of the "
            "files or their folders are the classes, give --label-from-name."
        )
    cause = f"no flow is labelled '{benign[0]}'" if benign else "the benign label cannot be told"
    raise InputError(
        f"{where}: {cause}. Column '{column}' holds: {join_truncated(classes, 20)}. "
        "Name the benign one with --benign VALUE."
    )


def is_binary(keys: Collection[str]) -> bool:
    """Whether the label keys are exactly 0 and 1, or false and true."""
    return set(keys) in ({"0", "1"}, {"false", "true"})


def keys_of(labels: pd.Categorical) -> set[str]:
    """Return the keys of the classes in a label column."""
    return set(map(label_key, labels.categories))


def rows_with(labels: pd.Categorical, keys: Collection[str]) -> np.ndarray:
    """Return a mask of the rows whose label has one of these keys."""
    return np.array([*(label_key(name) in keys for name in labels.categories), False])[labels.codes]


def _certainly_benign(keys: set[str], column: str) -> set[str]:
    """Return the keys that are benign beyond doubt, in a label column of this name."""
    zeros = keys & {"0", "false"}
    # Under a name such as is_benign, 0 may well mean an attack.
    if (is_binary(keys) or keys == zeros) and not re.search(_SAYS_BENIGN, words_key(column)):
        return zeros
    found = {key for key in keys if _BENIGN.fullmatch(key)}
    if zeros or not found:  # with both, the files are labelled in two ways
        return set()
    # The corrected CICIDS2017 marks attacks that took no effect; its authors call them benign.
    return found | {key for key in keys if key.endswith(" - attempted")}

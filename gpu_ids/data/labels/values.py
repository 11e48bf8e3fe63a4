"""Which column is the label, and which of its values are benign, attacks or neither."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from gpu_ids.data.cells import MISSING, fold_names, merge_names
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
_LOOSE_NAME = "(class|category|target|outcome)$"
_SAYS_BENIGN = r"(^|_)(benign|normal|legit(imate)?|clean|safe|good|ok)(_|$)"
_PLACEHOLDERS = {"needmanuallabel", "cic", "no label", "unlabeled", "unlabelled"}
_SYNONYMS = {
    "botnet": "bot",
    "bots": "bot",
    "backdoors": "backdoor",
    "port scanning": "portscan",
    "infilteration": "infiltration",
}


def label_key(name: str) -> str:
    """What class names are compared by."""
    key = " ".join(name.casefold().split())
    return "" if key in _PLACEHOLDERS else _SYNONYMS.get(key, key)


def tidy_labels(names: pd.Categorical) -> pd.Categorical:
    """One spelling for each class; placeholders become missing."""
    names = fold_names(names, str.casefold)
    return merge_names(names.codes, [_tidy(name) for name in names.categories], label_key)


def _tidy(name: str) -> str:
    # CICIDS2017's dash in "Web Attack – XSS" has been mis-encoded in several ways,
    # and KDD'99 ends every label with a dot.
    name = re.sub(r"\s+(ï¿1⁄2|[\ufffd\x96–—])\s+", " - ", name)
    return re.sub(r"(?<=\d)[.,]0+$|(?<=\w)\.$", "", name)


def labels_in_paths(paths: Sequence[str], benign: Sequence[str] = ()) -> list[str]:
    """Return each file's class: its own name, or its folder's where only that tells the sides."""
    files = [_label_in_name(path) for path in paths]
    folders = [Path(path).absolute().parent.name for path in paths]

    def has_benign(names: list[str]) -> bool:
        keys = set(map(label_key, names))
        return bool(matching(keys, benign)) or any(map(_BENIGN.fullmatch, keys))

    are_alike = len(set(files)) == 1 and len(set(folders)) > 1
    return folders if not has_benign(files) and (are_alike or has_benign(folders)) else files


def _label_in_name(where: str) -> str:
    """``ARP_Spoofing2_train.pcap.csv`` gives ``ARP_Spoofing``."""
    stem = re.sub(r"(\.[A-Za-z]\w{1,8})+$", "", PurePath(where).name)
    return re.sub(r"(?i)(?<=[a-z])([ _-]*\d+|[ _-]+(train|test)(ing)?)+$", "", stem)


def find_label(
    where: str,
    names: Sequence[str],
    wanted: str | None,
    first_cells: Callable[[int], list[str]],
    few_values: Callable[[], dict[int, list[str]]],
    has_sides: bool = False,
) -> int:
    """Return the position of the label column, which its name or else its values show.

    ``few_values`` gives the distinct values of the columns that have few. ``has_sides`` says that
    the user named some labels, which then need not look like any.
    """
    if wanted and wanted.strip() in names and names.count(wanted.strip()) == 1:
        return names.index(wanted.strip())
    if wanted:
        found = [at for at, name in enumerate(names) if column_key(name) == column_key(wanted)]
    else:
        ranks = {
            at: rank for at, name in enumerate(names) if (rank := label_rank(name)) is not None
        }
        found = sorted(ranks, key=ranks.__getitem__)
    if wanted and not found:
        raise NoLabels(f"{where}: no label column '{wanted}'. {nearest_name(wanted, names)}")
    if len(found) > 1:  # one that holds no label is passed over
        found = [next((at for at in found if has_labels(first_cells(at))), found[0])]
    # A column called "class" or "category" may hold something else, such as applications.
    if found and (wanted or has_sides or not re.match(_LOOSE_NAME, column_key(names[found[0]]))):
        return found[0]
    values = few_values()
    sure = [at for at, cells in values.items() if _are_labels(names[at], cells)]
    sure = [at for at in sure if why_not_a_feature(names[at]) != VERDICT] or sure
    if found:
        is_coded = all(re.fullmatch(r"[-\d.]+|True|False", c) for c in values.get(found[0], ()))
        return sure[0] if len(sure) == 1 and not is_coded else found[0]
    if len(sure) == 1:
        return sure[0]
    unexplained = [
        at
        for at in values
        if len(values[at]) > 1
        and not (is_measure(names[at]) or is_behaviour(names[at]))
        and why_not_a_feature(names[at]) in (None, SECOND_LABEL, VERDICT)
    ]
    likely = sure or sorted(unexplained, key=lambda at: len(values[at]))
    hint = join_truncated((f"'{names[at]}' ({join_truncated(values[at], 3)})" for at in likely), 4)
    raise NoLabels(
        f"{where}: no label column among {join_truncated(names)}. "
        + (f"It could be {hint}. " if likely else "")
        + "Name it with --label COLUMN or, if each file holds one class, give --label-from-name."
    )


def _are_labels(name: str, cells: list[str]) -> bool:
    """Whether these values leave no doubt. "normal" alone could be a priority or a state."""
    keys = {label_key(_tidy(cell)) for cell in cells}
    benign = {key for key in keys if _BENIGN.fullmatch(key)}
    attacks = {key for key in keys if _ATTACK.fullmatch(key)}
    if any(key.startswith("benign") for key in benign) or (benign and attacks):
        return True
    return bool(keys) and keys in (benign, attacks) and may_name_classes(name)


def has_labels(cells: Iterable[str]) -> bool:
    return any(label_key(cell) not in MISSING for cell in cells)


def is_benign_name(labels: pd.Categorical) -> np.ndarray:
    """The rows whose label says 'benign' or 'normal'."""
    return rows_with(labels, {key for key in keys_of(labels) if _BENIGN.fullmatch(key)})


def is_undecided(labels: pd.Categorical, claimed: Iterable[str] = ()) -> np.ndarray:
    """The rows whose label does not say which side they are on, unless a pattern ``claimed`` it."""
    keys = {key for key in keys_of(labels) if _UNDECIDED.fullmatch(key)}
    return rows_with(labels, keys - matching(keys, claimed))


def matching(keys: Collection[str], patterns: Iterable[str]) -> set[str]:
    """Each is a label, or else a pattern with ``*`` and ``?``."""
    found = set()
    for pattern in (label_key(_tidy(pattern.strip())) for pattern in patterns):
        found |= (
            {pattern} if pattern in keys else {key for key in keys if fnmatchcase(key, pattern)}
        )
    return found


def benign_rows(
    where: str,
    column: str,
    labels: pd.Categorical,
    benign: Sequence[str] = (),
    attack: Sequence[str] = (),
    usual: Iterable[str] = (),
) -> np.ndarray:
    """Those that ``benign`` names; or else those whose label leaves no doubt, or is ``usual`` in
    the layout; or else those that ``attack`` does not name."""
    classes, keys = list(labels.categories), keys_of(labels)
    named, attacks = matching(keys, benign), matching(keys, attack)
    plain = {key for key in keys if not _UNDECIDED.fullmatch(key)}
    # To say which side the unknown flows are on leaves the other labels as they were.
    found = (
        set()
        if named & plain
        else (_without_doubt(plain, column) | matching(keys, usual)) - attacks
    )
    if not (found or named) and attacks & plain:
        found = plain
    if (found := (found | named) - attacks) and (named or not benign):
        return rows_with(labels, found)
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
    return set(keys) in ({"0", "1"}, {"false", "true"})


def keys_of(labels: pd.Categorical) -> set[str]:
    return set(map(label_key, labels.categories))


def rows_with(labels: pd.Categorical, keys: Collection[str]) -> np.ndarray:
    return np.array([*(label_key(name) in keys for name in labels.categories), False])[labels.codes]


def _without_doubt(keys: set[str], column: str) -> set[str]:
    zeros = keys & {"0", "false"}
    # Under a name such as is_benign, 0 may well mean an attack.
    if (is_binary(keys) or keys == zeros) and not re.search(_SAYS_BENIGN, words_key(column)):
        return zeros
    found = {key for key in keys if _BENIGN.fullmatch(key)}
    if zeros or not found:  # with both, the files are labelled in two ways
        return set()
    # The corrected CICIDS2017 marks attacks that took no effect; its authors call them benign.
    return found | {key for key in keys if key.endswith(" - attempted")}

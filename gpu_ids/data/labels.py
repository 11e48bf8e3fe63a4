"""Which column is the label, and which of its values are benign."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpu_ids.data.cells import merge_names
from gpu_ids.data.names import LABEL_KEYS, column_key
from gpu_ids.errors import InputError, join_truncated, nearest_name

_BENIGN = {"benign", "normal", "normal traffic", "benign traffic"}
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
    return merge_names(names.codes, [_tidy(name) for name in names.categories], label_key)


def _tidy(name: str) -> str:
    # CICIDS2017's dash in "Web Attack – XSS" has been mis-encoded in several ways,
    # and KDD'99 ends every label with a dot.
    name = re.sub(r"\s+(ï¿1⁄2|[\ufffd\x96–—])\s+", " - ", name)
    return re.sub(r"(?<=\d)[.,]0+$|(?<=\w)\.$", "", name)


def find_label(where: str, names: Sequence[str], wanted: str | None) -> int:
    """The position of the label column."""
    keys = [column_key(name) for name in names]
    for key in [column_key(wanted)] if wanted else LABEL_KEYS:
        if key in keys:
            return keys.index(key)
    if wanted:
        raise InputError(f"{where}: no label column '{wanted}'. {nearest_name(wanted, names)}")
    raise InputError(
        f"{where}: no label column among {join_truncated(names)}. Name it with --label COLUMN."
    )


def is_benign_name(labels: pd.Categorical) -> np.ndarray:
    """The rows whose label says 'benign' or 'normal'."""
    return _rows_with(labels, _BENIGN)


def benign_rows(
    where: str, column: str, labels: pd.Categorical, named: Sequence[str]
) -> np.ndarray:
    """The benign rows: those the user named, or else those whose label leaves no doubt."""
    classes = list(labels.categories)
    keys = set(map(label_key, classes))
    wanted = {label_key(_tidy(name.strip())) for name in named} or _BENIGN
    if not named and keys in ({"0", "1"}, {"false", "true"}) and column_key(column) in LABEL_KEYS:
        wanted = {"0", "false"}
    mixed = not named and wanted is _BENIGN and keys & {"0", "false"}  # files labelled two ways
    if keys & wanted and not mixed:
        # The corrected CICIDS2017 marks attacks that took no effect; its authors call them benign.
        attempted = set() if named else {key for key in keys if key.endswith(" - attempted")}
        return _rows_with(labels, wanted | attempted)
    if len(classes) == 1:
        raise InputError(
            f"{where}: every flow is of one class, '{classes[0]}'. "
            "Add a file so that there are both benign flows and attacks."
        )
    cause = f"no flow is labelled '{named[0]}'" if named else "the benign label cannot be told"
    raise InputError(
        f"{where}: {cause}. Column '{column}' holds: {join_truncated(classes, 20)}. "
        "Name the benign one with --benign VALUE."
    )


def refines(finer: pd.Categorical, labels: pd.Categorical, benign: np.ndarray) -> bool:
    """Whether ``finer`` names the kinds of attack where ``labels`` says less."""
    among_attacks = np.unique(finer.codes[~benign])
    return (
        len(among_attacks) >= len(np.unique(labels.codes[~benign]))
        and (len(finer.categories) > len(labels.categories) or not is_benign_name(labels).any())
        and len(np.unique(finer.codes[benign])) == 1
        and not np.isin(among_attacks, [-1, finer.codes[benign][0]]).any()
    )


def _rows_with(labels: pd.Categorical, keys: set[str]) -> np.ndarray:
    return np.array([*(label_key(name) in keys for name in labels.categories), False])[labels.codes]

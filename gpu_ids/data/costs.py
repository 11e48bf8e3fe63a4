"""Read the user's costs of collecting features, and match them to a data set's columns.

A cost belongs to one feature, or to a group such as packet timing. A group's cost is paid once if
any of its features is kept.
"""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpu_ids.data.layouts.needs import GROUPS
from gpu_ids.data.lists import check_depth, read_list
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, nearest_name
from gpu_ids.study_options import PriceList

_FORMAT_HINT = "Give each line a feature or a group and its cost, such as timing,5."
_GROUP_KEYS = {
    column_key(spelling): name for name, meaning in GROUPS.items() for spelling in (name, meaning)
}


@dataclass(frozen=True, eq=False)
class Costs:
    """The cost of collecting each feature and each group."""

    own: np.ndarray
    """Each feature's own cost."""
    group: np.ndarray
    """Each feature's group, as an index into ``shared``."""
    shared: np.ndarray
    """Each group's cost, which is paid once if any feature of the group is kept."""

    def of(self, kept: Iterable[int]) -> float:
        """Return the total cost of collecting these features."""
        columns = list(kept)
        return float(self.own[columns].sum() + self.shared[np.unique(self.group[columns])].sum())

    def only(self, columns: Sequence[int] | np.ndarray) -> Self:
        """Return the costs for a table that has only these columns, in this order."""
        return replace(self, own=self.own[columns], group=self.group[columns])


def read_prices(given: Any) -> tuple[Any, PriceList | None]:
    """Read the ``costs`` option, which is a file or a mapping.

    Return the name to record for it and the prices. Any other value is returned as it is, with no
    prices, for ``Study`` to check.
    """
    if not isinstance(given, str | os.PathLike | Mapping):
        return given, None
    where = "YOUR-COSTS.csv" if isinstance(given, Mapping) else str(given)
    listed = given if isinstance(given, Mapping) else read_list(given, _FORMAT_HINT)
    check_depth(where, listed, _FORMAT_HINT)
    if isinstance(listed, Mapping):
        rows = list(_rows_of(listed))
    else:
        has_header = len(listed) > 0 and not re.search(r"\d", listed[0][1])
        rows = listed[1:] if has_header else listed
    prices: dict[str, float] = {}
    members: dict[str, str] = {}
    for name, cell, *group in rows:
        try:
            price = float(str(cell).replace(",", "."))
        except ValueError:
            price = math.nan
        if not 0 <= price < math.inf or len(group) > 1:
            raise InputError(
                f"{where}: '{name}' costs '{cell}', which is no amount. {_FORMAT_HINT}"
            )
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", str(cell)):
            raise InputError(f"{where}: '{cell}' can be read in two ways. Leave out its comma.")
        if price and prices.get(name, 0) not in (0, price):
            raise InputError(f"{where}: '{name}' has two costs. Keep one.")
        prices[name] = price or prices.get(name, 0.0)
        if group:
            members[name] = group[0]
    if not prices:
        raise InputError(f"{where}: it has no cost. {_FORMAT_HINT}")
    return where, PriceList(prices, members)


def priced(
    listed: PriceList, where: str, features: list[str], known: dict[str, str], others: Iterable[str]
) -> tuple[Costs, dict[str, str], list[str]]:
    """Match a price list to the features of a data set.

    ``where`` names the list in messages. ``known`` gives the group of each feature in the layout,
    and ``others`` are the columns that are not features, whose prices are ignored.

    Return the costs, each feature's group, and the features that no cost applies to.
    """
    positions = {column_key(name): j for j, name in enumerate(features)}
    ignored = set(map(column_key, others))

    def group_named(name: str) -> str:
        return _GROUP_KEYS.get(column_key(name), column_key(name))

    groups = known | {
        features[positions[column_key(name)]]: group_named(group)
        for name, group in listed.members.items()
        if column_key(name) in positions
    }
    group_names = ["", *dict.fromkeys(groups.values())]  # "" is for features with no group
    own = np.zeros(len(features))
    shared = np.zeros(len(group_names))
    already_priced: set[int | str] = set()  # the positions of features, and the names of groups
    for name, price in listed.prices.items():
        key = column_key(name)
        group = group_named(name)
        if key in positions and group in group_names:
            raise InputError(f"{where}: '{name}' is both a feature and a group. Rename the group.")
        if key in positions or group in group_names[1:]:
            item = positions.get(key, group)
            if item in already_priced:
                raise InputError(f"{where}: '{name}' has two costs. Keep one.")
            already_priced.add(item)
            if key in positions:
                own[positions[key]] = price
            else:
                shared[group_names.index(group)] = price
        elif key not in ignored and not (known and group in GROUPS):
            hint = nearest_name(name, [*group_names[1:], *features])
            if group in GROUPS:
                hint = "This layout has no known groups; name each feature's in a third cell."
            raise InputError(f"{where}: '{name}' is no feature and no group. {hint}")
    costs = Costs(
        own, np.array([group_names.index(groups.get(name, "")) for name in features]), shared
    )
    if not costs.of(range(len(features))):
        raise InputError(f"{where}: no feature of these flows has a cost. {_FORMAT_HINT}")
    free = [
        name
        for j, name in enumerate(features)
        if j not in already_priced and groups.get(name) not in already_priced
    ]
    return costs, groups, free


def _rows_of(mapping: Mapping[Any, Any]) -> Iterator[list[Any]]:
    """Flatten a mapping into rows of a name, a cost and perhaps a group.

    Names may be nested under any headings. A group that the user defines has the keys ``cost`` and
    ``features``.
    """
    for name, value in mapping.items():
        if isinstance(value, Mapping) and isinstance(value.get("features"), list):
            yield [str(name), value.get("cost")]
            yield from ([str(member), 0, str(name)] for member in value["features"])
        elif isinstance(value, Mapping):
            yield from _rows_of(value)
        else:
            yield [str(name), value]

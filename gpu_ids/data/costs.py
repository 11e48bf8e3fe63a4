"""The user's own costs of collecting features: for each, or once for a group."""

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

_FORM = "Give each line a feature or a group and its cost, such as timing,5."
_GROUP_KEYS = {
    column_key(said): name for name, meaning in GROUPS.items() for said in (name, meaning)
}


@dataclass(frozen=True, eq=False)
class Costs:
    """Of some columns."""

    own: np.ndarray
    group: np.ndarray
    """Each one's place in ``shared``."""
    shared: np.ndarray
    """What is paid once if any column of that group is kept."""

    def of(self, kept: Iterable[int]) -> float:
        columns = list(kept)
        return float(self.own[columns].sum() + self.shared[np.unique(self.group[columns])].sum())

    def only(self, columns: Sequence[int] | np.ndarray) -> Self:
        return replace(self, own=self.own[columns], group=self.group[columns])


def read_prices(given: Any) -> tuple[Any, PriceList | None]:
    """What a study calls ``costs``, and what they are."""
    if not isinstance(given, str | os.PathLike | Mapping):
        return given, None
    where = "YOUR-COSTS.csv" if isinstance(given, Mapping) else str(given)
    listed = given if isinstance(given, Mapping) else read_list(given, _FORM)
    check_depth(where, listed, _FORM)
    rows = list(_rows_of(listed)) if isinstance(listed, Mapping) else listed
    if rows and not isinstance(listed, Mapping) and not re.search(r"\d", rows[0][1]):
        rows = rows[1:]  # a header
    prices, members = dict[str, float](), dict[str, str]()
    for name, cell, *group in rows:
        try:
            price = float(str(cell).replace(",", "."))
        except ValueError:
            price = math.nan
        if not 0 <= price < math.inf or group[1:]:
            raise InputError(f"{where}: '{name}' costs '{cell}', which is no amount. {_FORM}")
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", str(cell)):
            raise InputError(f"{where}: '{cell}' can be read in two ways. Leave out its comma.")
        if price and prices.get(name, 0) not in (0, price):
            raise InputError(f"{where}: '{name}' has two costs. Keep one.")
        prices[name] = price or prices.get(name, 0.0)
        members |= dict.fromkeys([name], group[0]) if group else {}
    if not prices:
        raise InputError(f"{where}: it has no cost. {_FORM}")
    return where, PriceList(prices, members)


def priced(
    listed: PriceList, where: str, features: list[str], known: dict[str, str], others: Iterable[str]
) -> tuple[Costs, dict[str, str], list[str]]:
    """The features' costs; their groups, of which those ``known`` are the layout's; and those
    that no cost applies to. ``others`` are columns that are no features."""
    places, ignored = (
        {column_key(n): j for j, n in enumerate(features)},
        set(map(column_key, others)),
    )

    def group_named(name: str) -> str:
        return _GROUP_KEYS.get(column_key(name), column_key(name))

    groups = known | {
        features[places[column_key(name)]]: group_named(group)
        for name, group in listed.members.items()
        if column_key(name) in places
    }
    names = ["", *dict.fromkeys(groups.values())]
    own, shared, seen = np.zeros(len(features)), np.zeros(len(names)), set[int | str]()
    for name, price in listed.prices.items():
        key, group = column_key(name), group_named(name)
        if key in places and group in names:
            raise InputError(f"{where}: '{name}' is both a feature and a group. Rename the group.")
        if key in places or group in names[1:]:
            what = places.get(key, group)
            if what in seen:
                raise InputError(f"{where}: '{name}' has two costs. Keep one.")
            seen.add(what)
            if key in places:
                own[places[key]] = price
            else:
                shared[names.index(group)] = price
        elif key not in ignored and not (known and group in GROUPS):
            hint = nearest_name(name, [*names[1:], *features])
            if group in GROUPS:
                hint = "This layout has no known groups; name each feature's in a third cell."
            raise InputError(f"{where}: '{name}' is no feature and no group. {hint}")
    costs = Costs(own, np.array([names.index(groups.get(name, "")) for name in features]), shared)
    if not costs.of(range(len(features))):
        raise InputError(f"{where}: no feature of these flows has a cost. {_FORM}")
    free = [name for j, name in enumerate(features) if not {j, groups.get(name)} & seen]
    return costs, groups, free


def _rows_of(mapping: Mapping[Any, Any]) -> Iterator[list[Any]]:
    """Names with costs, under any headings; a group of the user's has ``cost`` and ``features``."""
    for name, value in mapping.items():
        if isinstance(value, Mapping) and isinstance(value.get("features"), list):
            yield [str(name), value.get("cost")]
            yield from ([str(member), 0, str(name)] for member in value["features"])
        elif isinstance(value, Mapping):
            yield from _rows_of(value)
        else:
            yield [str(name), value]

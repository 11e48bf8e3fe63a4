"""The kinds of value that a model's or a selector's option may take."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    expects: str
    convert: Callable[[str], Any]
    allows: Callable[[Any], bool]

    def parse(self, key: str, text: str) -> Any:
        try:
            if self.allows(value := self.convert(text)):
                return value
        except ValueError:
            pass
        raise ValueError(f"{key} must be {self.expects}, not '{text}'.")


def whole(most: int = 1_000_000) -> Option:
    return Option(f"a whole number from 1 to {most:,}", int, lambda value: 1 <= value <= most)


def one_of(*names: str) -> Option:
    return Option(" or ".join(names), str, names.__contains__)


def grid_shape(text: str) -> tuple[int, int]:
    rows, columns = map(int, re.split("[x×]", text.lower()))
    return rows, columns


MODEL = Option("a model, such as naive-bayes or knn:k=3", str, bool)
NOT_NEGATIVE = Option("a number that is not negative", float, lambda value: 0 <= value < math.inf)
POSITIVE = Option("a number above 0", float, lambda value: 0 < value < math.inf)
NUMBER = Option("a number", float, math.isfinite)
FRACTION = Option("a fraction between 0 and 1", float, lambda value: 0 < value < 1)
FOLDS = Option("a whole number from 2 to 100", int, lambda value: 2 <= value <= 100)
ROWS = Option("a whole number of rows, at least 10", int, lambda value: value >= 10)
GRID = Option(
    "rows by columns, such as 10x10, with at most 10,000 units",
    str,
    lambda text: min(grid_shape(text)) >= 1 and math.prod(grid_shape(text)) <= 10_000,
)

"""One-way analysis of variance, in the four tables that SPSS prints."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

Groups = Mapping[str, np.ndarray]


def _squares(groups: Groups) -> tuple[float, float, int, int]:
    """The sums of squares between and within the groups, and their degrees of freedom."""
    every = np.concatenate(list(groups.values()))
    between = sum(len(g) * (g.mean() - every.mean()) ** 2 for g in groups.values())
    within = sum(((g - g.mean()) ** 2).sum() for g in groups.values())
    return between, within, len(groups) - 1, len(every) - len(groups)


def effects(groups: Groups) -> pd.DataFrame:
    """Sums of squares of type III, F, p and partial η²."""
    between, within, first, second = _squares(groups)
    every = np.concatenate(list(groups.values()))
    intercept = sum(g.mean() for g in groups.values()) ** 2 / sum(
        1 / len(g) for g in groups.values()
    )
    rows: list[tuple[object, ...]] = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for source, squares, freedom in (("intercept", intercept, 1), ("groups", between, first)):
            f = squares / freedom / (within / second)
            tested = f, stats.f.sf(f, freedom, second), squares / (squares + within)
            rows.append((source, squares, freedom, squares / freedom, *tested))
    rows += [
        ("error", within, second, within / second),
        ("total", (every**2).sum(), len(every)),
        ("corrected total", between + within, len(every) - 1),
    ]
    columns = ["source", "sum_of_squares", "df", "mean_square", "f", "p", "eta_squared"]
    return pd.DataFrame(dict(zip(columns, row, strict=False)) for row in rows)[columns]


def descriptives(groups: Groups) -> pd.DataFrame:
    every = {**groups, "total": np.concatenate(list(groups.values()))}
    rows = [
        (name, values.mean(), values.std(ddof=1), len(values)) for name, values in every.items()
    ]
    return pd.DataFrame(rows, columns=["group", "mean", "deviation", "n"])


def comparisons(groups: Groups) -> pd.DataFrame:
    """95% intervals for each pair by Tukey's HSD, and by Dunnett's C for unequal variances."""
    _, within, _, freedom = _squares(groups)
    k, tukey, dunnett = len(groups), [], []
    critical = {
        df: stats.studentized_range.ppf(0.95, k, df) / np.sqrt(2)
        for df in {freedom, *(len(g) - 1 for g in groups.values())}
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        for (first, a), (second, b) in combinations(groups.items(), 2):
            gap = a.mean() - b.mean()
            error = np.sqrt(within / freedom * (1 / len(a) + 1 / len(b)))
            p = stats.studentized_range.sf(abs(gap) / error * np.sqrt(2), k, freedom)
            half = critical[freedom] * error
            tukey.append(("Tukey HSD", first, second, gap, error, p, gap - half, gap + half))
            parts = [g.var(ddof=1) / len(g) for g in (a, b)]
            error = np.sqrt(sum(parts))
            half = (critical[len(a) - 1] * parts[0] + critical[len(b) - 1] * parts[1]) / error
            dunnett.append(("Dunnett C", first, second, gap, error, np.nan, gap - half, gap + half))
    columns = ["test", "first", "second", "difference", "standard_error", "p", "low", "high"]
    return pd.DataFrame(tukey + dunnett, columns=columns)


def levene(groups: Groups) -> pd.DataFrame:
    """Are the variances equal? An ANOVA of the distances from each group's centre."""
    rows = []
    for name, centre in (
        ("mean", np.mean),
        ("median", np.median),
        ("median, adjusted df", np.median),
        ("trimmed mean", _trimmed_mean),
    ):
        distances = {group: np.abs(values - centre(values)) for group, values in groups.items()}
        between, within, first, second = _squares(distances)
        with np.errstate(divide="ignore", invalid="ignore"):
            f, freedom = between / first / (within / second), float(second)
            if "adjusted" in name:  # Satterthwaite's
                freedom = within**2 / sum(
                    d.var(ddof=1) ** 2 * (len(d) - 1) for d in distances.values()
                )
        rows.append((name, f, first, freedom, stats.f.sf(f, first, freedom)))
    return pd.DataFrame(rows, columns=["based_on", "statistic", "df1", "df2", "p"])


def _trimmed_mean(values: np.ndarray) -> float:
    """Less 5% at each end, where a value may count in part."""
    n = len(values)
    weights = np.diff(np.clip(np.arange(n + 1.0), 0.05 * n, 0.95 * n))
    return float(np.average(np.sort(values), weights=weights))

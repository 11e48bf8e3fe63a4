"""One-way analysis of variance (ANOVA), as the four tables that SPSS prints and papers quote."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

Groups = Mapping[str, np.ndarray]
"""The observations of each group, by its name."""


def _sums_of_squares(groups: Groups) -> tuple[float, float, int, int]:
    """The sums of squares between and within the groups, and their degrees of freedom."""
    pooled = np.concatenate(list(groups.values()))
    between = sum(len(g) * (g.mean() - pooled.mean()) ** 2 for g in groups.values())
    within = sum(((g - g.mean()) ** 2).sum() for g in groups.values())
    return between, within, len(groups) - 1, len(pooled) - len(groups)


def effects(groups: Groups) -> pd.DataFrame:
    """The ANOVA table: type III sums of squares, F, p and partial η²."""
    between, within, df_between, df_within = _sums_of_squares(groups)
    pooled = np.concatenate(list(groups.values()))
    intercept = sum(g.mean() for g in groups.values()) ** 2 / sum(
        1 / len(g) for g in groups.values()
    )
    rows: list[tuple[object, ...]] = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for source, squares, df in (("intercept", intercept, 1), ("groups", between, df_between)):
            f = squares / df / (within / df_within)
            tested = f, stats.f.sf(f, df, df_within), squares / (squares + within)
            rows.append((source, squares, df, squares / df, *tested))
    rows += [
        ("error", within, df_within, within / df_within),
        ("total", (pooled**2).sum(), len(pooled)),
        ("corrected total", between + within, len(pooled) - 1),
    ]
    columns = ["source", "sum_of_squares", "df", "mean_square", "f", "p", "eta_squared"]
    return pd.DataFrame(dict(zip(columns, row, strict=False)) for row in rows)[columns]


def descriptives(groups: Groups) -> pd.DataFrame:
    """The mean, standard deviation and size of each group, and of all together."""
    pooled = {**groups, "total": np.concatenate(list(groups.values()))}
    rows = [
        (name, values.mean(), values.std(ddof=1), len(values)) for name, values in pooled.items()
    ]
    return pd.DataFrame(rows, columns=["group", "mean", "deviation", "n"])


def comparisons(groups: Groups) -> pd.DataFrame:
    """Post hoc 95% intervals for each pair: Tukey's HSD, and Dunnett's C for unequal variances."""
    _, within, _, df_within = _sums_of_squares(groups)
    k = len(groups)
    tukey, dunnett = [], []
    critical = {
        df: stats.studentized_range.ppf(0.95, k, df) / np.sqrt(2)
        for df in {df_within, *(len(g) - 1 for g in groups.values())}
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        for (first, a), (second, b) in combinations(groups.items(), 2):
            difference = a.mean() - b.mean()
            error = np.sqrt(within / df_within * (1 / len(a) + 1 / len(b)))
            p = stats.studentized_range.sf(abs(difference) / error * np.sqrt(2), k, df_within)
            half_width = critical[df_within] * error
            tukey.append(
                (
                    "Tukey HSD",
                    first,
                    second,
                    difference,
                    error,
                    p,
                    difference - half_width,
                    difference + half_width,
                )
            )
            variances = [g.var(ddof=1) / len(g) for g in (a, b)]
            error = np.sqrt(sum(variances))
            half_width = (
                critical[len(a) - 1] * variances[0] + critical[len(b) - 1] * variances[1]
            ) / error
            dunnett.append(
                (
                    "Dunnett C",
                    first,
                    second,
                    difference,
                    error,
                    np.nan,
                    difference - half_width,
                    difference + half_width,
                )
            )
    columns = ["test", "first", "second", "difference", "standard_error", "p", "low", "high"]
    return pd.DataFrame(tukey + dunnett, columns=columns)


def levene(groups: Groups) -> pd.DataFrame:
    """Levene's test of equal variances: an ANOVA of the distances from each group's centre."""
    rows = []
    for name, centre in (
        ("mean", np.mean),
        ("median", np.median),
        ("median, adjusted df", np.median),
        ("trimmed mean", _trimmed_mean),
    ):
        distances = {group: np.abs(values - centre(values)) for group, values in groups.items()}
        between, within, df_between, df_within = _sums_of_squares(distances)
        with np.errstate(divide="ignore", invalid="ignore"):
            f = between / df_between / (within / df_within)
            df = float(df_within)
            if "adjusted" in name:  # Satterthwaite's approximation
                df = within**2 / sum(d.var(ddof=1) ** 2 * (len(d) - 1) for d in distances.values())
        rows.append((name, f, df_between, df, stats.f.sf(f, df_between, df)))
    return pd.DataFrame(rows, columns=["based_on", "statistic", "df1", "df2", "p"])


def _trimmed_mean(values: np.ndarray) -> float:
    """The mean without the lowest and highest 5%. A value on the boundary counts in part."""
    n = len(values)
    weights = np.diff(np.clip(np.arange(n + 1.0), 0.05 * n, 0.95 * n))
    return float(np.average(np.sort(values), weights=weights))

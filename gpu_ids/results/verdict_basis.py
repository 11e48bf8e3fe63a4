"""How a run's verdicts were reached, as data that the report puts into words."""

from dataclasses import dataclass


@dataclass(frozen=True)
class VerdictBasis:
    """The comparison behind a run's verdicts.

    The defaults describe this release. ``store.migration`` gives other values to a run that an
    earlier release judged, so that the report needs no knowledge of releases.
    """

    held_equal: str = "false alarms"
    """What a subset and all features have in common when their recall is compared."""
    change_column: str = "delta_matched_recall"
    """The summary's column with that change in recall. Its bounds end in ``_low`` and ``_high``."""
    change_title: str = "Δ recall at equal FPR"
    tested_column: str = "delta_judged_recall"
    """The summary's column with the change in recall that was tested against the margin."""
    bounds: str = "one-sided 95% bounds"
    margin_test: str = (
        "it lost less than {margin} of recall {judged_at}, with one-sided 95% confidence"
    )
    """The test of the margins, as a clause. It may also use ``{fpr_margin}``."""
    tests_each_class: bool = True
    """Whether a good verdict also means that no attack class is caught less well."""

"""``extract``: turn packet captures into flows."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import pyarrow as pa

from gpu_ids.data.io.metering import LABEL, MeteredCapture, find_captures
from gpu_ids.data.io.output import write_tables
from gpu_ids.data.io.sources import PathLike, as_paths
from gpu_ids.data.labels.rules import LabelRules
from gpu_ids.data.layouts.meters import is_as_in_2017, meter_columns
from gpu_ids.errors import InputError
from gpu_ids.packets.columns import column_names
from gpu_ids.packets.features import AS_IN_2017, FEATURES
from gpu_ids.packets.formats import PacketCounts
from gpu_ids.reading_options import ReadingOptions, as_columns
from gpu_ids.threads import ahead

if TYPE_CHECKING:
    import pandas as pd

    from gpu_ids.api.runs import Run
    from gpu_ids.lite.serve.model import LiteModel

    Features = str | Sequence[str] | PathLike | Run | LiteModel


@dataclass(frozen=True)
class Extraction:
    """What ``extract`` did."""

    captures: dict[str, PacketCounts]
    """What became of each capture's packets."""
    features: list[str]
    labels: dict[str, int]
    """The number of flows with each label, if they were labelled."""
    notes: list[str]


@overload
def extract(
    captures: PathLike | Sequence[PathLike], *, out: None = None, **options: Any
) -> "pd.DataFrame": ...
@overload
def extract(
    captures: PathLike | Sequence[PathLike], *, out: PathLike, **options: Any
) -> Extraction: ...
def extract(  # type: ignore[misc]
    captures: PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    features: "Features | None" = None,
    label_from_name: bool = False,
    label_rules: PathLike | None = None,
) -> "pd.DataFrame | Extraction":
    """Measure the flows in packet captures, as the corrected CICFlowMeter does.

    Parameters
    ----------
    captures : path or list of paths
        Files, folders or globs of pcap or pcapng, plain or compressed.
    out : path
        A new ``.csv``, ``.csv.gz`` or ``.parquet`` file, which is written in constant memory.
    features : list of str, Run, LiteModel, or the path of a run or a model
        Compute only these features, a run's recommended ones, or a model's.
    label_from_name : bool
        Label each capture's flows with its name.
    label_rules : path
        Label the flows by this file of rules on addresses, ports and times.

    Returns
    -------
    DataFrame or Extraction
        The flows, with an ``Extraction`` in ``attrs["extraction"]``; or with ``out``, that alone.

    Examples
    --------
    >>> import gpu_ids, pathlib
    >>> from gpu_ids.packets.synthetic import synthetic_capture
    >>> _ = pathlib.Path("office.pcap").write_bytes(synthetic_capture(flows=3))
    >>> gpu_ids.extract("office.pcap", features=["Flow Duration"]).shape
    (3, 8)
    """
    choices = ReadingOptions.from_keywords(
        {"label_from_name": label_from_name, "label_rules": label_rules}
    )
    wanted, as_in_2017 = _wanted_features(features)
    rules = LabelRules(choices.label_rules) if choices.label_rules else None
    metered = [
        MeteredCapture(source, as_in_2017, rules) for source in find_captures(as_paths(captures))
    ]
    labels = Counter[str]()
    tables = _tables(metered, column_names(wanted, as_in_2017), choices, labels)
    if out is None:
        frame = pa.concat_tables(tables).to_pandas()
    else:
        write_tables(Path(out).expanduser(), ahead(tables))

    notes = [rules.unused()] if rules and rules.unused() else []
    if as_in_2017:
        names = ", ".join(name for name in wanted if name in AS_IN_2017)
        notes.append(f"as the corrected CICIDS2017 defines them, to suit its flows: {names}")
    counts = {str(each.source): each.counts for each in metered if each.counts}
    extraction = Extraction(counts, [name for name in FEATURES if name in wanted], labels, notes)
    if out is not None:
        return extraction
    frame.attrs["extraction"] = extraction
    return frame


def _tables(
    captures: list[MeteredCapture], names: list[str], choices: ReadingOptions, labels: Counter[str]
) -> Iterator[pa.Table]:
    """Yield the flows of each capture in turn, and count their ``labels``."""
    rules = captures[0].rules
    named: Sequence[str | None] = [None] * len(captures)
    if choices.label_from_name:
        from gpu_ids.data.labels.values import labels_in_paths

        named = labels_in_paths([str(capture.source) for capture in captures])
    for capture, label in zip(captures, named, strict=True):
        for table in capture.tables([*names, LABEL] if rules else names):
            if label is not None:
                table = table.append_column(LABEL, pa.repeat(label, len(table)))
            if LABEL in table.column_names:
                for found in table[LABEL].value_counts().to_pylist():
                    labels[found["values"]] += found["counts"]
            yield table
    if not any(capture.counts and capture.counts.flows for capture in captures):
        captures[0].check_has_flows()


def _wanted_features(given: Any) -> tuple[list[str], bool]:
    """Return the meter's names of the features, and whether any must be defined as in 2017."""
    if given is None:
        return list(FEATURES), False
    # A name such as "Flow Bytes/s" looks like a path, so only one that exists is taken for one.
    is_path = isinstance(given, str) and os.path.exists(given)  # noqa: PTH110 (it never raises)
    if is_path or isinstance(given, os.PathLike):
        import gpu_ids

        given = gpu_ids.load_run(given) if Path(given).is_dir() else gpu_ids.load_model(given)
    extractors: list[str] = []
    if hasattr(given, "about"):
        names, extractors = given.features, given.about["extractors"]
    elif hasattr(given, "facts"):
        names, extractors = _recommended_by(given), [f.extractor for f in given.facts.data.files]
    else:
        names = as_columns(given)
    wanted = meter_columns(names)
    return wanted, is_as_in_2017(extractors) and not AS_IN_2017.keys().isdisjoint(wanted)


def _recommended_by(run: "Run") -> list[str]:
    for advice in run.facts.recommendations:
        if advice.features:
            return advice.features
    raise InputError("that run recommends no features. Give --features a list of names.")

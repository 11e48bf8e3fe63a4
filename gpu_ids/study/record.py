"""Collect the facts that ``run.json`` records about a study's data, folds and cleaning."""

from datetime import UTC, datetime

import numpy as np

from gpu_ids.audit import Audit
from gpu_ids.backends import BACKENDS
from gpu_ids.candidates import Lineup
from gpu_ids.data.dataset import Dataset
from gpu_ids.evaluation.folds import Fold
from gpu_ids.execution.machine import versions
from gpu_ids.pipeline.table import Table
from gpu_ids.results import facts
from gpu_ids.study.units import Cleaned
from gpu_ids.study_options import Study


def now() -> str:
    """The time in UTC, in ISO format."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def at_start(
    study: Study,
    lineup: Lineup,
    parts: list[Dataset],
    table: Table,
    folds: list[Fold],
    audit: Audit,
    notes: list[str],
    hardware: facts.Hardware,
) -> facts.Facts:
    """The facts that are known before any unit runs. ``parts`` are the data and any test file."""
    data_rows, test_rows = np.split(np.arange(len(table.labels)), [table.given_rows])
    described = [
        _data(part, table, rows) for part, rows in zip(parts, (data_rows, test_rows), strict=False)
    ]
    # With a split by time, export also sets a threshold on the earlier flows alone.
    training = np.flatnonzero(folds[0].is_offered) if study.split == "time" else data_rows
    return facts.Facts(
        format_version=facts.FORMAT_VERSION,
        state="running",
        started=now(),
        ended=None,
        synthetic=any(part.synthetic for part in parts),
        study=study,
        selections={label: each.description for label, each in lineup.selections.items()},
        models={label: each.description for label, each in lineup.models.items()},
        data=described[0],
        test=described[1] if len(described) > 1 else None,
        features=table.names,
        fingerprint="".join(str(part.fingerprint) for part in described),
        nominal=[name for name, flag in zip(table.names, table.nominal, strict=True) if flag],
        test_rows_in_training=table.overlap(data_rows, test_rows),
        folds=[_fold(table, fold) for fold in folds],
        cleaning=[],
        notes=notes,
        threads=study.threads or 1,
        versions=versions(),
        read_s=sum(part.read_s for part in parts),
        compile_s=0.0,
        upload_s=0.0,
        audit=facts.AuditFacts(audit.findings, audit.checks),
        hardware=hardware,
        recommendations=[],
        needs=table.needs,
        training_benign=table.distinct(training[table.labels[training] == 0]),
    )


def cleaning(table: Table, fold: Fold, backend: str, cleaned: Cleaned) -> facts.CleaningFacts:
    """What cleaning did in one fold."""
    learned = cleaned.cleaning
    names = table.names
    test = fold.test
    filled, unseen = {}, {}
    for j, column in enumerate(learned.columns):
        test_values = table.columns[j][test]
        if column.levels is None:
            filled[names[j]] = column.profile.missing + int(np.isnan(test_values).sum())
        else:
            unseen[names[j]] = int(np.isin(test_values, column.levels, invert=True).sum())
    varying = [j for j in range(len(names)) if not learned.is_constant(j)]
    return facts.CleaningFacts(
        backend=backend,
        fold=fold.number,
        implementation=BACKENDS[backend].stage("clean").label,
        constant=[name for j, name in enumerate(names) if learned.is_constant(j)],
        duplicated={names[j]: names[learned.twin[j]] for j in varying if learned.twin[j] != j},
        filled={name: count for name, count in filled.items() if count},
        unseen={name: count for name, count in unseen.items() if count},
        clean_s=cleaned.seconds,
    )


def _fold(table: Table, fold: Fold) -> facts.FoldFacts:
    return facts.FoldFacts(
        fold=fold.number,
        name=fold.name,
        seed=fold.seed,
        test_rows=len(fold.test),
        distinct_test_rows=table.distinct(fold.is_test),
        test_rows_in_training=table.overlap(fold.is_train, fold.is_test),
    )


def _data(data: Dataset, table: Table, rows: np.ndarray) -> facts.DataFacts:
    return facts.DataFacts(
        name=data.name,
        files=list(data.origins),
        rows=len(data.y),
        distinct_rows=table.distinct(rows),
        attacks=int(data.y.sum()),
        label=data.label_column,
        benign=sorted(map(str, data.labels[data.y == 0].unique())),
        classes={str(name): int(count) for name, count in data.labels.value_counts().items()},
        options=data.choices,
        excluded=data.excluded,
        fingerprint=data.fingerprint(table.names),
        samples=data.samples,
    )

"""Turn loaded flows into a ``Plan`` that is ready to run, with its folds, audit and facts."""

from collections.abc import Sequence
from dataclasses import replace

from gpu_ids.audit import run_audit
from gpu_ids.audit.base import AuditInput
from gpu_ids.backends import BACKENDS, backend_for
from gpu_ids.candidates import Lineup
from gpu_ids.data.costs import priced
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.labels.class_map import mapped_classes
from gpu_ids.data.layouts.needs import groups_of
from gpu_ids.data.loading.load import undecided_hint
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, join_truncated
from gpu_ids.pipeline.table import Table
from gpu_ids.results.facts import Hardware
from gpu_ids.study import record
from gpu_ids.study.folds import Folds, make_folds
from gpu_ids.study.plan import Plan
from gpu_ids.study_options import Study


def make_plan(
    study: Study,
    lineup: Lineup,
    data: Dataset,
    test: Dataset | None,
    table: Table,
    hardware: Hardware,
    named_backends: Sequence[str],
) -> Plan:
    """Check the study against its flows, split them and audit them.

    ``named_backends`` are as the user gave them, before ``auto`` was resolved.
    """
    notes: list[str] = []
    parts = [data, test] if test else [data]
    _check_listed(lineup, table, data)
    table = table_for_study(table, study, data, notes)
    study = _avoiding_risks(study, lineup, table, named_backends, notes)
    folds = make_folds(table, study, data, notes)
    fixed_split = (folds[0].train, folds[0].test) if study.split == "time" else None
    audit = run_audit(
        AuditInput(data, test, table, fixed_split, thorough=False, benign_only=study.benign_only)
    )
    shared = set(map(column_key, table.names))
    for part, why in zip(parts, ("the test file lacks", "only the test file has"), strict=False):
        if unused := [name for name in map(str, part.X) if column_key(name) not in shared]:
            notes.append(f"left out, because {why} them: {join_truncated(unused, 40)}")
    facts = record.at_start(study, lineup, parts, table, folds, audit, notes, hardware)
    return Plan(study, lineup, table, Folds(table, study, folds), facts)


def check_classes(study: Study, data: Dataset, test: Dataset | None) -> None:
    """Refuse flows that lack benign rows, or that lack attacks where those are needed."""
    for part in filter(None, (data, test)):
        may_lack_attacks = study.benign_only and test is not None and part is data
        if part.y.min():
            remedy = "Add a file that has benign flows"
        elif part.y.max() or may_lack_attacks:
            continue
        elif part is not data:
            remedy = "Add a file that has attacks"
        elif study.benign_only:
            remedy = "Add a file that has attacks, or give it as --test"
        else:
            remedy = "Add a file that has attacks, or use --benign-only with --test"
        names = join_truncated(map(str, part.labels.unique()))
        if part.unused_rules:
            remedy = f"In --label-rules, {part.unused_rules}"
        raise InputError(
            f"{part.name}: every flow is of one class ({names}). "
            f"{remedy}.{undecided_hint(part.origins)}"
        )


def table_for_study(table: Table, study: Study, data: Dataset, notes: list[str]) -> Table:
    """The table with the classes that the study learns, and with each feature's group and cost."""
    needs = groups_of(table.names, data.origins[0].dialect if data.origins else "")
    costs = None
    if study.price_list and study.costs:
        others = [*data.excluded, *map(str, data.X)]
        costs, needs, free = priced(study.price_list, study.costs, table.names, needs, others)
        if free:
            notes.append(f"{study.costs} has no cost for {join_truncated(free)}, so each is free")
    return _with_classes(replace(table, needs=needs, costs=costs), study, data.name, notes)


def _with_classes(table: Table, study: Study, where: str, notes: list[str]) -> Table:
    """The table with its attacks grouped as ``--classes`` says."""
    if not study.classes:
        return table
    families = table.families
    if study.class_map:
        families = mapped_classes(table.class_names, study.class_map, study.classes, notes)
    elif families[1:] == table.class_names[1:] and len(families) > 2:
        notes.append(f"no family is known for the attacks of {where}, so each is its own class")
    return replace(table, families=families, by_family=True)


def _avoiding_risks(
    study: Study, lineup: Lineup, table: Table, named: Sequence[str], notes: list[str]
) -> Study:
    """The study with the stages that are unsafe on these flows marked as ``avoided``.

    If the user named the backend, such a stage runs all the same, with a note.
    """
    for name in study.backends:
        stages = {s.name: s for each in lineup.every() for s in each.stages(BACKENDS[name])}
        risks = {key: risk for key, stage in stages.items() if (risk := stage.risk(table))}
        if name in named:
            notes += [f"{risk}; --backend auto avoids that" for risk in risks.values()]
        elif risks:
            study = replace(study, avoided={name: risks})
            notes += [backend_for(study, name).stage(stage).fallback for stage in risks]
    return study


def _check_listed(lineup: Lineup, table: Table, data: Dataset) -> None:
    """Refuse a ``list`` selection that names a column which is not a feature."""
    excluded = {column_key(name): why for name, why in data.excluded.items()}
    for selection in lineup.selections.values():
        listed = [name for step in selection.steps for name in step.options.get("names", ())]
        for name in listed:
            if why := excluded.get(column_key(name)):
                raise InputError(
                    f"{data.name}: list names '{name}', which is not a feature ({why}). "
                    "Bring it back with --keep, or leave it out."
                )
        selection.example().check_names(table.names)

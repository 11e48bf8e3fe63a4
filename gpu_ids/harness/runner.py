"""Hand a study's units to its workers, and keep each outcome as it arrives."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpu_ids.audit import run_audit
from gpu_ids.audit.base import Subject
from gpu_ids.backends import BACKENDS
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, some
from gpu_ids.harness import folder, record
from gpu_ids.harness.details import gather
from gpu_ids.harness.folder import Results
from gpu_ids.harness.folds import Fold, make_folds
from gpu_ids.harness.journal import PROGRESS, Journal, check_same_data, earlier_info
from gpu_ids.harness.plan import Key, Plan
from gpu_ids.harness.progress import Progress, Teller
from gpu_ids.harness.study import Study
from gpu_ids.harness.summary import summarise
from gpu_ids.harness.workers import Workers, run_jobs
from gpu_ids.prepare.table import Table, build_table
from gpu_ids.threads import limit_threads


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. ``run`` holds the cells that had finished."""

    def __init__(self, run: Results) -> None:
        self.run = run


@dataclass
class Prepared:
    """All that a study needs of its data sets, which can then be freed."""

    study: Study
    table: Table
    folds: list[Fold]
    info: dict[str, Any]


def prepare(
    study: Study,
    data: Dataset,
    test: Dataset | None,
    check: Callable[[Table], None],
    named_backends: Sequence[str],
) -> Prepared:
    """``study`` is settled. ``check`` may refuse the table before more is spent on it."""
    with limit_threads(study.threads or 1):
        table, notes = build_table(data, test), list[str]()
        check_classes(data, test)
        _check_listed(study, table, data)
        check(table)
        study = _avoiding_risks(study, table, named_backends, notes)
        folds = make_folds(table, study, data, notes)
        info = record.start(study, data, test, table, folds)
        fixed = (folds[0].train, folds[0].test) if study.split == "time" else None
        audit = run_audit(Subject(data, test, table, fixed, thorough=False)).to_dict()
    info |= {"notes": notes, "audit": {key: audit[key] for key in ("findings", "checks")}}
    if test is not None and (extra := _only_in_test(data, test)):
        notes.append(f"left out, because only the test file has them: {some(extra, 40)}")
    if lacking := [name for name in map(str, data.X.columns) if name not in table.names]:
        notes.append(f"left out, because the test file lacks them: {some(lacking, 40)}")
    return Prepared(study, table, folds, info)


def _avoiding_risks(study: Study, table: Table, named: Sequence[str], notes: list[str]) -> Study:
    """A stage that is unsafe on these flows runs only if the user named its backend."""
    for name in study.backends:
        risks = BACKENDS[name].risks(table, study.selection_specs(), study.model_specs())
        if name in named:
            notes += [f"{risk}; --backend auto avoids that" for risk in risks.values()]
        elif risks:
            study = replace(study, avoided={name: risks})
            notes += [study.backend(name).stage(stage).fallback for stage in risks]
    return study


def run_study(
    prepared: Prepared,
    workers: Workers,
    out: Path | None = None,
    resume: bool = False,
    progress: Progress | None = None,
) -> Results:
    study, info = prepared.study, prepared.info
    info["hardware"] = workers.hardware(study)
    with folder.claimed(out) if out else nullcontext():
        earlier = earlier_info(out, study) if out and resume else None
        if out and earlier:
            check_same_data(out, earlier, info)
            if earlier["state"] == "finished" and not (out / PROGRESS).exists():
                return folder.read_run(out)
            info["started"] = earlier["started"]
        elif out:
            folder.check_unused(out)

        prepared.table = workers.load(prepared.table)
        plan, state = Plan(study, prepared.table, prepared.folds), "finished"
        journal = out and _recording(plan, out, info, resuming=bool(earlier))
        plan.starting = Teller(plan, progress)
        try:
            run_jobs(list(plan.jobs()), workers)
        except KeyboardInterrupt:
            state = "interrupted"
        finally:
            workers.unload()
        run = _summarised(plan, info | {"state": state, "ended": record.now()}, out)
        if out:
            folder.write_run(run, out)
        if state == "interrupted":
            raise Interrupted(run)
        if journal and not (run.results.status == "failed").any():
            journal.clear()
        return run


def _recording(plan: Plan, out: Path, info: dict[str, Any], resuming: bool) -> Journal:
    journal, cells = Journal(out, info["synthetic"]), set(plan.cell_keys())
    if not resuming:
        journal.clear()
    plan.outcomes = journal.outcomes()
    plan.forget_orphans()

    def ended(key: Key) -> None:
        journal.keep(key, plan.outcomes[key])
        if key in cells:
            journal.append_row(plan.cell(key).row)

    def forgotten(keys: list[Key]) -> None:
        for key in keys:
            journal.forget(key)
        journal.list_rows(cell.row for cell in plan.cells())

    folder.replace_file(out / "run.json", folder.as_json(info))
    forgotten([])
    plan.ended, plan.forgotten = ended, forgotten
    return journal


def _summarised(plan: Plan, info: dict[str, Any], out: Path | None) -> Results:
    cells, synthetic = plan.cells(), info["synthetic"]
    done = {key: outcome.value for key, outcome in plan.outcomes.items() if outcome.value}
    cleanings = (Key(fold.number, b) for fold in plan.folds for b in plan.study.backends)
    info |= {
        "cleaning": [
            record.cleaning(plan.table, plan.folds[key.fold], key.backend, done[key])
            for key in cleanings
            if key in done
        ],
        "notes": list(dict.fromkeys([*info["notes"], *(n for cell in cells for n in cell.notes)])),
        "compile_s": sum(value.compile_s for value in done.values()),
        "upload_s": sum(outcome.upload_s for outcome in plan.outcomes.values()),
    }
    results = folder.results_frame([cell.row for cell in cells], synthetic)
    tables = summarise(cells, plan.study, plan.table, plan.folds)
    summary, per_class = (frame.assign(synthetic=synthetic) for frame in tables)
    return Results(results, summary, per_class, info, out, gather(plan, cells))


def check_classes(data: Dataset, test: Dataset | None) -> None:
    for part in filter(None, (data, test)):
        if part.y.min() == part.y.max():
            lacking = "benign flows" if part.y[0] else "attacks"
            raise InputError(
                f"{part.name}: every flow is of one class ({some(map(str, part.labels.unique()))})"
                f". Add a file that has {lacking}."
            )


def _only_in_test(data: Dataset, test: Dataset) -> list[str]:
    known = {column_key(str(name)) for name in data.X.columns}
    return [name for name in map(str, test.X.columns) if column_key(name) not in known]


def _check_listed(study: Study, table: Table, data: Dataset) -> None:
    excluded = {column_key(name): why for name, why in data.excluded.items()}
    for spec in study.selection_specs():
        for name in (name for step in spec.steps for name in step.options.get("names", ())):
            if why := excluded.get(column_key(name)):
                raise InputError(
                    f"{data.name}: list names '{name}', which is not a feature ({why}). "
                    "Bring it back with --keep, or leave it out."
                )
        BACKENDS["cpu"].selector(spec, 0).check_names(table.names)

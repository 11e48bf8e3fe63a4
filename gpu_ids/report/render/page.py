"""``report.html``, with its figures and the summary for papers beside it."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from gpu_ids.errors import printable
from gpu_ids.report.backend_results import BackendResults, split_by_backend
from gpu_ids.report.charts.canvas import render_all
from gpu_ids.report.render.paper_files import data_name, write_for_papers
from gpu_ids.report.text import words
from gpu_ids.report.text.answer import answer_of
from gpu_ids.report.text.command import command, export_command
from gpu_ids.report.view import tables
from gpu_ids.report.view.ranking import section as ranking_section
from gpu_ids.report.view.sections import paper_section, study_sections, tables_key
from gpu_ids.results.files import replace_file
from gpu_ids.results.ranking import Ranking, by_data_set
from gpu_ids.results.run import Run, run_names
from gpu_ids.store.folder import AS_PUBLISHED, check_unused, claimed, write_run
from gpu_ids.version import __version__

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("gpu_ids.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)


def write_page(runs: Sequence[Run], folder: Path, ranking: Ranking | None = None) -> Path:
    sides = split_by_backend(runs)
    # Each run answers by its first backend that is not the reference.
    firsts = [next(side for side in sides if side.run is run) for run in runs]
    answers = [answer for answer in map(answer_of, firsts) if answer]
    recipe = runs[0].facts.recipe
    sections = [paper_section(runs[0])] if recipe else []
    sections += study_sections(sides, answers[0] if answers else None)
    sections = [
        section
        for section in sections
        if section.charts or section.name == "curves" or any(t.rows for t in section.tables)
    ]
    warnings = list(dict.fromkeys(_warnings(runs, sides, is_ranked=bool(ranking))))
    ranked = [ranking_section(ranking, runs)] if ranking else []

    script = _TEMPLATES.get_template("sort.js").render()
    page = _TEMPLATES.get_template("report.html").render(
        title=recipe.paper
        if recipe
        else ", ".join(ranking.data_sets if ranking else dict.fromkeys(map(data_name, runs))),
        version=__version__,
        warnings=warnings,
        claims=runs[0].tables["claims"].to_dict("records") if recipe else [],
        answers=[
            (answer, words.findings(answer.side), export_command(answer.side.run, answer.advice))
            for answer in answers
        ],
        ranked=ranked,
        sections=sections,
        drawn=render_all(
            [c for section in ranked + sections for c in section.charts + section.more_charts],
            folder / "figures",
        ),
        runs=[_about(name, run) for name, run in zip(run_names(runs), runs, strict=True)],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        words=words,
    )
    write_for_papers(runs, sides, answers, ranking, warnings, folder)
    replace_file(folder / "report.html", page)
    return folder / "report.html"


def save_with_page(run: Run, folder: Path) -> Path:
    for side, path in ((run, folder), (run.as_published, folder / AS_PUBLISHED)):
        if side:
            check_unused(path)
            with claimed(path):
                check_unused(path)
                write_run(side, path)
    write_page([replace(run, folder=folder)], folder)
    return folder


def notebook_view(run: Run) -> str:
    sides = split_by_backend([run])
    answer = answer_of(sides[0])
    claims = [tables.as_it_is("claims", run.tables["claims"])] if run.tables else []
    return _TEMPLATES.get_template("notebook.html").render(
        warnings=_warnings([run], sides),
        headline=answer.headline if answer else "No model has a result on all features.",
        lines=answer.lines() if answer else [],
        key=tables_key(sides[0]),
        tables=[*claims, *map(tables.summary, sides)],
    )


def _warnings(
    runs: Sequence[Run], sides: Sequence[BackendResults], is_ranked: bool = False
) -> Iterator[str]:
    for name, run in zip(run_names(runs), runs, strict=True):
        facts, which = run.facts, f"{name}: " if runs[1:] else ""
        if facts.recipe and not facts.recipe.papers_data:
            yield which + facts.recipe.data
        elif facts.synthetic:
            yield f"{which}These flows are synthetic: the figures say nothing of a real network."
        if facts.state != "finished":
            yield f"{which}The run was interrupted, so some of its cells are missing."
    if any(side.simulated for side in sides):
        yield "Some cells ran under a simulator, whose times are not a GPU's."
    if is_ranked and len({run.facts.study.multiclass for run in runs}) > 1:
        yield "Some of these runs are two-class and some multi-class, so their scores differ."
    if not is_ranked and not all(side.did_the_work_of(sides[0]) for side in sides):
        yield "These runs differ in their flows or their splits, so they are not like for like."
    if not is_ranked and len(by_data_set(runs)) > 1:
        yield "There is no ranking, since fewer than two methods have a result on every data set."


def _about(name: str, run: Run) -> dict[str, Any]:
    facts, hardware = run.facts, run.facts.hardware
    devices = [device for device in dict.fromkeys(hardware.devices.values()) if device != "cpu"]
    workers = run.results.dropna(subset="worker").drop_duplicates("worker")
    lines = [
        *words.describe_run(facts),
        ("Notes", "; ".join(facts.notes)),
        (
            "Hardware",
            ", ".join([f"{hardware.cpu} ({hardware.cores} cores)", *devices, hardware.system]),
        ),
        (
            "Workers",
            "; ".join(
                f"{row.worker} ({row.hardware})"
                for row in workers.itertuples()
                if row.worker != "local"
            ),
        ),
        (
            "Versions",
            ", ".join(f"{package} {version}" for package, version in facts.versions.items()),
        ),
        ("Ran", f"{facts.started} to {facts.ended}"),
    ]
    checks = facts.audit.checks
    return {
        "name": name,
        "facts": [(term, fact) for term, fact in lines if fact],
        "findings": facts.audit.findings,
        "passed": ", ".join(check for check, state in checks.items() if state == "passed"),
        "not_run": "; ".join(
            f"{check} ({state.partition(': ')[2]})"
            for check, state in checks.items()
            if ":" in state
        ),
        "command": command(facts),
    }

"""Write ``report.html`` with its figures and files for papers, and a run's view in a notebook."""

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
from gpu_ids.report.render.paper_files import write_for_papers
from gpu_ids.report.text import findings
from gpu_ids.report.text.answer import answer_of
from gpu_ids.report.text.command import command, export_command
from gpu_ids.report.text.overview import describe_run
from gpu_ids.report.view import tables
from gpu_ids.report.view.ranking import section as ranking_section
from gpu_ids.report.view.sections import paper_section, study_sections, tables_key
from gpu_ids.results.files import replace_file
from gpu_ids.results.ranking import Ranking, by_data_set, chosen_metric
from gpu_ids.results.run import RunRecord, run_names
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


def write_page(
    runs: Sequence[RunRecord],
    folder: Path,
    ranking: Ranking | None = None,
    metric: str | None = None,
) -> Path:
    """Write the report of one or more runs to the folder, and return the page's path.

    ``metric`` is what the charts of detection against features show.
    """
    all_results = split_by_backend(runs)
    # Each run's answer comes from its first backend, which is scikit-learn only if it ran alone.
    leading = [next(results for results in all_results if results.run is run) for run in runs]
    answers = [answer for answer in map(answer_of, leading) if answer]
    recipe = runs[0].facts.recipe
    sections = [paper_section(runs[0])] if recipe else []
    sections += study_sections(
        all_results, answers[0] if answers else None, chosen_metric(runs, metric)
    )
    sections = [
        section
        for section in sections
        if section.charts or section.name == "curves" or any(t.rows for t in section.tables)
    ]
    warnings = list(dict.fromkeys(_warnings(runs, all_results, is_ranked=bool(ranking))))
    ranked = [ranking_section(ranking, runs)] if ranking else []

    if recipe:
        title = recipe.paper
    elif ranking:
        title = ", ".join(ranking.data_sets)
    else:
        title = ", ".join(dict.fromkeys(run.data_name for run in runs))
    script = _TEMPLATES.get_template("sort.js").render()
    page = _TEMPLATES.get_template("report.html").render(
        title=title,
        version=__version__,
        warnings=warnings,
        claims=runs[0].tables["claims"].to_dict("records") if recipe else [],
        answers=[
            (
                answer,
                findings.by_model(answer.results),
                export_command(answer.results.run, answer.advice),
            )
            for answer in answers
        ],
        ranked=ranked,
        sections=sections,
        drawn=render_all(
            [c for section in ranked + sections for c in section.charts + section.more_charts],
            folder / "figures",
        ),
        runs=[_run_details(name, run) for name, run in zip(run_names(runs), runs, strict=True)],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_for_papers(runs, all_results, answers, ranking, warnings, folder)
    replace_file(folder / "report.html", page)
    return folder / "report.html"


def save_with_page(run: RunRecord, folder: Path) -> Path:
    """Store a run and its report in a folder that holds no run yet."""
    for variant, path in ((run, folder), (run.as_published, folder / AS_PUBLISHED)):
        if variant:
            check_unused(path)
            with claimed(path):
                check_unused(path)  # another run may have written to it before we held the lock
                write_run(variant, path)
    write_page([replace(run, folder=folder)], folder)
    return folder


def notebook_view(run: RunRecord, with_tables: bool = True) -> str:
    """Return the HTML that a notebook shows for a run: the answer and the summary tables."""
    all_results = split_by_backend([run])
    answer = answer_of(all_results[0])
    claims = [tables.as_it_is("claims", run.tables["claims"])] if run.tables else []
    return _TEMPLATES.get_template("notebook.html").render(
        warnings=_warnings([run], all_results),
        headline=answer.headline if answer else "No model has a result on all features.",
        lines=answer.lines() if answer else [],
        key=tables_key(all_results[0]),
        tables=[*claims, *map(tables.summary, all_results)] if with_tables else [],
    )


def _warnings(
    runs: Sequence[RunRecord], all_results: Sequence[BackendResults], is_ranked: bool = False
) -> Iterator[str]:
    """Yield the warnings for the top of the page, which limit what its figures mean."""
    for name, run in zip(run_names(runs), runs, strict=True):
        facts = run.facts
        prefix = f"{name}: " if len(runs) > 1 else ""
        if facts.recipe and not facts.recipe.papers_data:
            yield prefix + facts.recipe.data
        elif facts.synthetic:
            yield f"{prefix}These flows are synthetic: the figures say nothing of a real network."
        if facts.state != "finished":
            yield f"{prefix}The run was interrupted, so some of its cells are missing."
    if any(results.simulated for results in all_results):
        yield "Some cells ran under a simulator, whose times are not a GPU's."
    if is_ranked and len({run.facts.study.multiclass for run in runs}) > 1:
        yield "Some of these runs are two-class and some multi-class, so their scores differ."
    if not is_ranked and not all(
        results.is_comparable_with(all_results[0]) for results in all_results
    ):
        yield "These runs differ in their flows or their splits, so they are not like for like."
    if not is_ranked and len(by_data_set(runs)) > 1:
        yield "There is no ranking, since fewer than two methods have a result on every data set."


def _run_details(name: str, run: RunRecord) -> dict[str, Any]:
    """Return what the page's last two sections say of a run: its audit, and how it was run."""
    facts = run.facts
    hardware = facts.hardware
    devices = [device for device in dict.fromkeys(hardware.devices.values()) if device != "cpu"]
    workers = run.results.dropna(subset="worker").drop_duplicates("worker")
    lines = [
        *describe_run(facts),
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

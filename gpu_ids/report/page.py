"""``report.html``, with its figures and the summary for papers beside it."""

import base64
import hashlib
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2

from gpu_ids.errors import printable
from gpu_ids.harness.folder import Results, replace_file
from gpu_ids.report import paper, tables, words
from gpu_ids.report.answer import Answer, decide
from gpu_ids.report.canvas import render
from gpu_ids.report.command import command
from gpu_ids.report.sections import paper_section, study_sections
from gpu_ids.report.sides import Side, run_names, sides_of
from gpu_ids.version import __version__

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("gpu_ids.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)


def write_page(runs: Sequence[Results], folder: Path) -> Path:
    sides = sides_of(runs)
    # Each run answers by its first backend that is not the reference.
    firsts = [next(side for side in sides if side.run is run) for run in runs]
    answers = [answer for answer in map(decide, firsts) if answer]
    recipe = runs[0].info.get("recipe")
    sections = [paper_section(runs[0])] if recipe else []
    sections += study_sections(sides, answers[0] if answers else None)
    sections = [
        own
        for own in sections
        if own.charts or own.name == "curves" or any(t.rows for t in own.tables)
    ]
    warnings = list(dict.fromkeys(_warnings(runs, sides)))

    script = _TEMPLATES.get_template("sort.js").render()
    page = _TEMPLATES.get_template("report.html").render(
        title=recipe["paper"]
        if recipe
        else " and ".join(dict.fromkeys(_data_name(run) for run in runs)),
        version=__version__,
        warnings=warnings,
        claims=runs[0].tables["claims"].to_dict("records") if recipe else [],
        answers=[(answer, _by_model(answer.side), _export(answer)) for answer in answers],
        sections=sections,
        drawn={
            c.name: render(c, folder / "figures")
            for own in sections
            for c in own.charts + own.more_charts
        },
        runs=[_about(name, run) for name, run in zip(run_names(runs), runs, strict=True)],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        words=words,
    )
    shown = list(tables.comparison_by_item(runs[0].tables["comparison"])) if recipe else []
    shown += map(tables.summary, sides)
    note = " ".join(
        [f"Data: {_data_name(runs[0])}. Changes are in points, with 95% intervals.", *warnings]
    )
    replace_file(
        folder / "summary.md", paper.markdown(shown, [*(own.headline for own in answers), note])
    )
    replace_file(folder / "summary.tex", paper.latex(shown, note))
    replace_file(folder / "report.html", page)
    return folder / "report.html"


def _data_name(run: Results) -> str:
    return Path(run.info["data"]["name"]).name


def _warnings(runs: Sequence[Results], sides: Sequence[Side]) -> Iterator[str]:
    for name, run in zip(run_names(runs), runs, strict=True):
        info, which = run.info, f"{name}: " * bool(runs[1:])
        if "recipe" in info and not info["recipe"]["papers_data"]:
            yield which + info["recipe"]["data"]
        elif info["synthetic"]:
            yield f"{which}These flows are synthetic: the figures say nothing of a real network."
        if info["state"] != "finished":
            yield f"{which}The run was interrupted, so some of its cells are missing."
    if any(side.simulated for side in sides):
        yield "Some cells ran under a simulator, whose times are not a GPU's."
    if not all(side.did_the_work_of(sides[0]) for side in sides):
        yield "These runs differ in their flows or their splits, so they are not like for like."


def _by_model(side: Side) -> list[tuple[str, str]]:
    return [(model, words.finding(own)) for model, own in side.summary.groupby("model", sort=False)]


def _export(answer: Answer) -> str:
    folder, row = answer.side.run.folder, answer.chosen
    options = ["--select", row.selection, "--model", row.model, "--out", "lite.model"]
    return shlex.join(["gpu-ids", "export", str(folder or "RUN-FOLDER"), *options])


def _about(name: str, run: Results) -> dict[str, Any]:
    info, hardware = run.info, run.info["hardware"]
    devices = [device for device in dict.fromkeys(hardware["devices"].values()) if device != "cpu"]
    workers = run.results.dropna(subset="worker").drop_duplicates("worker")
    facts = [
        *words.describe_run(info),
        ("Notes", "; ".join(info["notes"])),
        (
            "Hardware",
            ", ".join(
                [f"{hardware['cpu']} ({hardware['cores']} cores)", *devices, hardware["system"]]
            ),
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
            ", ".join(f"{package} {version}" for package, version in info["versions"].items()),
        ),
        ("Ran", f"{info['started']} to {info['ended']}"),
    ]
    checks = info["audit"]["checks"]
    return {
        "name": name,
        "facts": [(term, fact) for term, fact in facts if fact],
        "findings": info["audit"]["findings"],
        "passed": ", ".join(check for check, state in checks.items() if state == "passed"),
        "not_run": "; ".join(
            f"{check} ({state.partition(': ')[2]})"
            for check, state in checks.items()
            if ":" in state
        ),
        "command": command(info),
    }

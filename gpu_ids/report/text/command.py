"""The commands that repeat a run, and that export its recommendation."""

import math
import re
import shlex
from dataclasses import replace
from typing import Any

from gpu_ids.lite.format.file import HOLD_ROWS
from gpu_ids.results.advice import Recommendation
from gpu_ids.results.facts import DataFacts, Facts
from gpu_ids.results.run import Run
from gpu_ids.study_options import OPTIONS, RECIPE_OPTIONS, flag


def command(facts: Facts) -> str:
    study, recipe, samples = facts.study, facts.recipe, facts.data.samples
    if samples:  # it may have been drawn as the flows were loaded
        rows, seed = samples[0]
        study = replace(study, sample=rows, sample_seed=None if seed == study.seed else seed)
    if study.against:
        study = replace(study, against=facts.selections[study.against].spec or "YOUR.SELECTOR")
    if study.extra_rounds:  # giving --repeats would turn them off
        study = replace(study, repeats=None)
    words = [
        "gpu-ids",
        *(("reproduce", recipe.name) if recipe else ("bench",)),
        *_files(facts.data),
    ]
    options: list[tuple[str, Any]] = [("test", name) for name in _files(facts.test)]
    selections = list(facts.selections.values())
    if not recipe:
        options += [
            ("select", each.spec or "YOUR.SELECTOR")
            for each in selections[1:] or selections
            if not study.search
        ]
        options += [("model", each.spec or "YOUR.MODEL") for each in facts.models.values()]
    by_auto = study.avoided or ()  # named, it would run the stages that auto avoided
    options += [("backend", "auto" if name in by_auto else name) for name in study.backends]
    options += [
        (name, getattr(study, name))
        for name, declared in (RECIPE_OPTIONS if recipe else OPTIONS).items()
        if getattr(study, name) != declared.default
        or (name == "margin" and study.margins_given and not recipe)
    ]
    chosen = facts.data.options
    options += [("label", chosen.label)] if chosen.label is not None else []
    options += [
        (key, name)
        for key in ("benign", "attack", "keep", "drop", "nominal")
        for name in getattr(chosen, key)
    ]
    options += [("columns", ",".join(chosen.columns))] if chosen.columns else []
    options += [("label_from_name", True)] if chosen.label_from_name else []
    for name, value in options:
        words += [flag(name)] if value is True else [flag(name), str(value)]
    caveat = f"  # which Python then cut to {samples[-1][0]} rows" if samples[1:] else ""
    return shlex.join(words) + caveat


def export_command(run: Run, advice: Recommendation, width: float = math.inf) -> str:
    """Or why there is none. Past that ``width``, it leaves out what ``export`` takes by default."""
    if not (advice.model and advice.selection):
        return ""
    if not (
        run.facts.models[advice.model].is_ours and run.facts.selections[advice.selection].is_ours
    ):
        return "# An estimator of your own cannot be exported. Fit it to these features yourself."
    needed: dict[str, Any] = {"max_fpr": advice.export_max_fpr} if advice.export_max_fpr else {}
    if not run.folder:
        keywords = {"select": advice.selection, "model": advice.model} | needed
        return f"gpu_ids.export_model(run, {', '.join(f'{k}={v!r}' for k, v in keywords.items())})"
    start, end = ["gpu-ids", "export", str(run.folder)], ["--out", "lite.model"]
    if run.facts.models[advice.model].steps[0] in HOLD_ROWS:
        end.insert(0, "--include-training-rows")
    if needed:
        end = ["--max-fpr", f"{advice.export_max_fpr:g}", *end]
    spelt_out = shlex.join([*start, "--select", advice.selection, "--model", advice.model, *end])
    is_implied = advice == run.recommendation and len(spelt_out) > width
    return shlex.join([*start, *end]) if is_implied else spelt_out


def _files(data: DataFacts | None) -> list[str]:
    """Flows that were a DataFrame have no file, and so get a name to replace."""
    names = []
    for file in data.files if data else ():
        if file.parser != "memory":
            names.append(re.sub(r"(?i)(\.zip)/.*", r"\1", re.sub("^-", "./-", file.name)))
        elif "synthetic" not in file.name:
            names.append("YOUR-FLOWS.csv")
    return list(dict.fromkeys(names))

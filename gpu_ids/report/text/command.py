"""Build the shell commands that repeat a run and that export its recommendation."""

import math
import re
import shlex
from dataclasses import replace
from typing import Any

from gpu_ids.candidates import Description
from gpu_ids.lite.format.file import MODELS_HOLDING_ROWS
from gpu_ids.reading_options import READING_OPTIONS, ReadingOptions, takes_list
from gpu_ids.results.advice import Recommendation
from gpu_ids.results.facts import DataFacts, Facts
from gpu_ids.results.run import RunRecord
from gpu_ids.study_options import OPTIONS, RECIPE_OPTIONS, flag


def command(facts: Facts) -> str:
    """Return the command that repeats a run, with placeholders for what only Python could give."""
    study = facts.study
    recipe = facts.recipe
    samples = facts.data.samples
    if samples:  # it may have been drawn as the flows were loaded
        rows, seed = samples[0]
        study = replace(study, sample=rows, sample_seed=None if seed == study.seed else seed)
    if study.against and (reference := facts.selections.get(study.against)):
        study = replace(study, against=reference.spec or "YOUR.SELECTOR")
    if study.extra_rounds:  # giving --repeats would turn them off
        study = replace(study, repeats=None)
    if study.follows_size:  # and giving --folds would turn off any samples
        study = replace(study, folds=None)
    arguments = ["gpu-ids", "reproduce", recipe.name] if recipe else ["gpu-ids", "bench"]
    arguments += _files(facts.data)
    options: list[tuple[str, Any]] = [("test", name) for name in _files(facts.test)]
    selections = list(facts.selections.items())
    if not recipe:
        if not study.search:
            # The first selection is all features, which is implied unless it is the only one.
            named = selections[1:] if len(selections) > 1 else selections
            options += [("select", _as_typed(*each, "YOUR.SELECTOR")) for each in named]
        options += [("model", _as_typed(*each, "YOUR.MODEL")) for each in facts.models.items()]
    # Naming a backend that auto chose would also run the stages that auto avoided on it.
    chosen_by_auto = study.avoided or ()
    options += [("backend", "auto" if name in chosen_by_auto else name) for name in study.backends]
    options += [
        (name, getattr(study, name))
        for name, declared in (RECIPE_OPTIONS if recipe else OPTIONS).items()
        if getattr(study, name) != declared.default
        or (name == "margin" and study.margins_given and not recipe)
    ]
    options += _reading_options(facts.data.options)
    for name, value in options:
        arguments += [flag(name)] if value is True else [flag(name), str(value)]
    caveat = f"  # which Python then cut to {samples[-1][0]} rows" if len(samples) > 1 else ""
    return shlex.join(arguments) + caveat


def export_command(run: RunRecord, advice: Recommendation, width: float = math.inf) -> str:
    """Return the command that exports the recommendation, or a comment on why none can.

    If it would be longer than ``width``, the options that ``export`` assumes are left out.
    """
    if not (advice.model and advice.selection):
        return ""
    needs_own_code = not (
        run.facts.selections[advice.selection].is_ours or run.is_list_of_features(advice.selection)
    )
    if needs_own_code or not run.facts.models[advice.model].is_ours:
        return "# An estimator of your own cannot be exported. Fit it to these features yourself."
    budget: dict[str, Any] = {"max_fpr": advice.export_max_fpr} if advice.export_max_fpr else {}
    if not run.folder:
        keywords = {"select": advice.selection, "model": advice.model} | budget
        return f"gpu_ids.export_model(run, {', '.join(f'{k}={v!r}' for k, v in keywords.items())})"
    before = ["gpu-ids", "export", str(run.folder)]
    after = ["--out", "lite.model"]
    if run.facts.models[advice.model].steps[0] in MODELS_HOLDING_ROWS:
        after.insert(0, "--include-training-rows")
    if budget:
        after = ["--max-fpr", f"{advice.export_max_fpr:g}", *after]
    spelt_out = shlex.join([*before, "--select", advice.selection, "--model", advice.model, *after])
    is_implied = advice == run.recommendation and len(spelt_out) > width
    return shlex.join([*before, *after]) if is_implied else spelt_out


def _as_typed(label: str, described: Description, placeholder: str) -> str:
    """Return a method's spec, after the user's name for it if the command line can take that."""
    if described.spec is None:
        return placeholder
    has_name = label != described.spec and label.startswith(described.family)
    if has_name and re.fullmatch(r"[^:=]+", described.family):
        return f"{described.family}={described.spec}"
    return described.spec


def _reading_options(reading: ReadingOptions) -> list[tuple[str, Any]]:
    """Return a name and a value for each flag that repeats how the flows were read."""
    options: list[tuple[str, Any]] = []
    for name, declared in READING_OPTIONS.items():
        value = getattr(reading, name)
        if value == declared.default:
            continue
        if declared.metadata.get("commas"):
            options.append((name, ",".join(value)))
        elif takes_list(declared):
            options += [(name, item) for item in value]
        else:
            options.append((name, value))
    return options


def _files(data: DataFacts | None) -> list[str]:
    """Return the file names to put in a command, with a placeholder for a DataFrame."""
    if data is None:
        return []
    names = []
    for file in data.files:
        if file.parser != "memory":
            name = re.sub("^-", "./-", file.name)  # or it would be taken for an option
            names.append(re.sub(r"(?i)(\.zip)/.*", r"\1", name))  # the archive, not its member
        elif "synthetic" not in file.name:
            names.append("YOUR-FLOWS.csv")
    return list(dict.fromkeys(names))

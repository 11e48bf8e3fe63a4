"""The command that repeats a run."""

import re
import shlex
from typing import Any

_DEFAULTS = {"draws": 0, "scaling": "log", "margin": 0.01, "fpr_margin": 0.005, "seed": 0}
_OF_BENCH = "folds holdout split repeats draws multiclass balance scaling margin fpr_margin"
_OF_BOTH = "sample seed threads time_limit"


def command(info: dict[str, Any]) -> str:
    study, recipe = info["study"], info.get("recipe")
    words = ["gpu-ids", *(("reproduce", recipe["name"]) if recipe else ("bench",))]
    words += _files(info["data"])
    options: list[tuple[str, Any]] = [("test", name) for name in _files(info["test"])]
    if not recipe:
        options += [("select", spec) for spec in study["select"][1:] or ["all"]]
        options += [("model", spec) for spec in study["models"]]
    by_auto = study.get("avoided") or ()  # named, it would run the stages that auto avoided
    options += [("backend", "auto" if name in by_auto else name) for name in study["backends"]]
    keys = _OF_BOTH if recipe else f"{_OF_BENCH} {_OF_BOTH}"
    options += [
        (key, study.get(key)) for key in keys.split() if study.get(key) != _DEFAULTS.get(key)
    ]
    chosen = info["data"]["options"]
    options.append(("label", chosen["label"]))
    options += [(key, value) for key in ("benign", "keep", "drop") for value in chosen[key]]
    for key, value in options:
        flag = f"--{key.replace('_', '-')}"
        if value is not None and value is not False:
            words += [flag] if value is True else [flag, str(value)]
    return shlex.join(words)


def _files(data: dict[str, Any] | None) -> list[str]:
    """Flows that were a DataFrame have no file, and so get a name to replace."""
    names = []
    for file in data["files"] if data else ():
        if file["parser"] != "memory":
            names.append(re.sub(r"(?i)(\.zip)/.*", r"\1", re.sub("^-", "./-", file["name"])))
        elif "synthetic" not in file["name"]:
            names.append("YOUR-FLOWS.csv")
    return list(dict.fromkeys(names))

"""Read the options of ``gpu-ids bench`` from a TOML file, such as ``study.toml``."""

import tomllib
from pathlib import Path
from typing import Any

from gpu_ids.errors import InputError, nearest_name
from gpu_ids.options import SWITCH, TEXT
from gpu_ids.reading_options import READING_OPTIONS, is_switch, takes_list
from gpu_ids.study_options import OPTIONS

_KINDS = {
    **dict.fromkeys(("data", "select", "models", "backends", "test", "out", "scheduler"), TEXT),
    "resume": SWITCH,
    **{name: SWITCH if is_switch(option) else TEXT for name, option in READING_OPTIONS.items()},
    **{name: option.metadata["kind"] for name, option in OPTIONS.items()},
}
"""The kind of value that each key takes."""
_LIST_KEYS = {"data", "select", "models", "backends", "test"} | {
    name for name, option in READING_OPTIONS.items() if takes_list(option)
}
"""The keys that take one value or a list of values."""
_LABEL_KEYS = {name for name, option in READING_OPTIONS.items() if option.metadata.get("labels")}
"""The keys whose values are labels, which may be numbers or booleans as well as text."""
_ALIASES = {"model": "models", "backend": "backends"}
_SPLIT_KEYS = ("folds", "holdout", "test", "split")


def with_config(path: Path, flags: dict[str, Any]) -> dict[str, Any]:
    """Return the options in a TOML file, overridden by the flags on the command line."""
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: {cause}. Give --config a TOML file of options.") from error
    options = dict(_checked_entry(path, key, value) for key, value in written.items())
    _resolve_paths(options, path.parent)
    # A study has one way to split its rows, so a flag that chooses one replaces the file's choice.
    if any(key in flags for key in _SPLIT_KEYS):
        options = {key: value for key, value in options.items() if key not in _SPLIT_KEYS}
    return options | flags


def _resolve_paths(options: dict[str, Any], folder: Path) -> None:
    """Make the relative paths among the options start from the TOML file's folder."""

    def resolved(name: str) -> Path:
        return folder / Path(name).expanduser()

    for key in ("data", "test"):
        if key in options:
            options[key] = [resolved(name) for name in options[key]]
    if "classes" in options and options["classes"] != "family":
        options["classes"] = str(resolved(options["classes"]))
    for key in ("costs", "label_rules"):
        if key in options:
            options[key] = str(resolved(options[key]))
    if "out" in options:
        options["out"] = resolved(options["out"])


def _checked_entry(path: Path, written_key: str, value: Any) -> tuple[str, Any]:
    """Return one entry of the file as a keyword of ``bench`` and its checked value."""
    key = _ALIASES.get(written_key, written_key.replace("-", "_"))
    if key not in _KINDS:
        suggestion = nearest_name(key, _KINDS)
        raise InputError(f"{path}: no option is called '{written_key}'. {suggestion}")
    kind = _KINDS[key]
    where = f"{path}: {written_key}"
    if key not in _LIST_KEYS:
        return key, kind.check(where, value)
    if key in ("select", "models") and isinstance(value, dict):
        return key, {label: kind.check(where, spec) for label, spec in value.items()}
    items = value if isinstance(value, list) else [value]
    if key in _LABEL_KEYS:
        return key, items
    return key, [kind.check(where, item) for item in items]

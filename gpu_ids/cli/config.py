"""``study.toml``: the options of ``bench`` in a file."""

import tomllib
from pathlib import Path
from typing import Any

from gpu_ids.errors import InputError, nearest_name
from gpu_ids.options import SWITCH, TEXT
from gpu_ids.study_options import OPTIONS

_LISTS = (
    "data",
    "select",
    "models",
    "backends",
    "benign",
    "attack",
    "keep",
    "drop",
    "nominal",
    "columns",
    "test",
)
_KINDS = {
    **dict.fromkeys((*_LISTS, "label", "out", "scheduler"), TEXT),
    **{name: declared.metadata["kind"] for name, declared in OPTIONS.items()},
    "resume": SWITCH,
    "label_from_name": SWITCH,
}
_FLAGS = {"model": "models", "backend": "backends"}
_SPLITS = ("folds", "holdout", "test", "split")


def with_config(path: Path, given: dict[str, Any]) -> dict[str, Any]:
    """The file's options, overridden by those given. Its paths start from its own folder."""
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: {cause}. Give --config a TOML file of options.") from error
    options = dict(_checked(path, key, value) for key, value in written.items())
    for key in options.keys() & {"data", "test"}:
        options[key] = [path.parent / Path(name).expanduser() for name in options[key]]
    for key in options.keys() & {"classes", "costs"}:
        if (key, options[key]) != ("classes", "family"):
            options[key] = str(path.parent / Path(options[key]).expanduser())
    if "out" in options:
        options["out"] = path.parent / Path(options["out"]).expanduser()
    if given.keys() & _SPLITS:
        options = {key: value for key, value in options.items() if key not in _SPLITS}
    return options | given


def _checked(path: Path, written: str, value: Any) -> tuple[str, Any]:
    key = _FLAGS.get(written, written.replace("-", "_"))
    if key not in _KINDS:
        raise InputError(f"{path}: no option is called '{written}'. {nearest_name(key, _KINDS)}")
    check, where = _KINDS[key].check, f"{path}: {written}"
    if key not in _LISTS:
        return key, check(where, value)
    if key in ("select", "models") and isinstance(value, dict):
        return key, {label: check(where, spec) for label, spec in value.items()}
    items = value if isinstance(value, list) else [value]
    return key, items if key in ("benign", "attack") else [check(where, item) for item in items]

"""``study.toml``: the options of ``bench`` in a file."""

import tomllib
from pathlib import Path
from typing import Any

from gpu_ids.errors import InputError, nearest_name

_LISTS = ("data", "select", "models", "backends", "benign", "keep", "drop", "test")
_KINDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(_LISTS, (list,)),
    **dict.fromkeys(("folds", "repeats", "draws", "seed", "threads", "sample"), (int,)),
    **dict.fromkeys(("holdout", "margin", "fpr_margin", "time_limit"), (float, int)),
    **dict.fromkeys(("scaling", "split", "label", "out", "scheduler"), (str,)),
    **dict.fromkeys(("multiclass", "balance", "resume"), (bool,)),
}
_WORDS = {
    list: "text or a list of texts",
    int: "a whole number",
    float: "a number",
    str: "text",
    bool: "true or false",
}
_FLAGS = {"model": "models", "backend": "backends"}
_SPLITS = ("folds", "holdout", "test", "split")


def with_config(path: Path, given: dict[str, Any]) -> dict[str, Any]:
    """The file's options, overridden by those given. Its paths start from its own folder."""
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: {cause}. Give --config a TOML file of options.") from error
    options = dict(_checked(path, key, value) for key, value in written.items())
    for key in options.keys() & {"data", "test"}:
        options[key] = [path.parent / Path(name).expanduser() for name in options[key]]
    if "out" in options:
        options["out"] = path.parent / Path(options["out"]).expanduser()
    if given.keys() & _SPLITS:
        options = {key: value for key, value in options.items() if key not in _SPLITS}
    return options | given


def _checked(path: Path, written: str, value: Any) -> tuple[str, Any]:
    key = _FLAGS.get(written, written.replace("-", "_"))
    if key not in _KINDS:
        raise InputError(f"{path}: no option is called '{written}'. {nearest_name(key, _KINDS)}")
    if key in _LISTS and not isinstance(value, list):
        value = [value]
    texts = key not in _LISTS or key == "benign" or all(isinstance(item, str) for item in value)
    if type(value) not in _KINDS[key] or not texts:
        raise InputError(f"{path}: {written} must be {_WORDS[_KINDS[key][0]]}, not {value!r}.")
    return key, value

"""``gpu-ids list``: print the names that the other commands accept, with a line about each."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any


def show_catalogue() -> None:
    """List the models, selectors, backends, recipes and public data sets."""
    from gpu_ids.backends import BACKENDS
    from gpu_ids.datasets.downloads import SETS
    from gpu_ids.models import MODELS
    from gpu_ids.recipes import RECIPES
    from gpu_ids.report.render.console import console, definitions
    from gpu_ids.selection import SELECTORS

    sections = {
        "Models (--model; or an import path, such as my_paper.Model:depth=3)": _described(MODELS),
        "Selectors (--select; chain with +, sweep with k=5/10/20)": _described(SELECTORS),
        "Backends (--backend; auto takes the first that works here)": (
            (name, backend.about) for name, backend in BACKENDS.items()
        ),
        "Recipes (gpu-ids reproduce)": ((name, recipe.paper) for name, recipe in RECIPES.items()),
        "Public data sets (gpu-ids fetch)": (
            (name, data_set.about) for name, data_set in SETS.items()
        ),
    }
    out = console()
    for heading, lines in sections.items():
        out.print(heading, style="underline")
        out.print(definitions(lines))
        out.print()


def _described(estimators: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each estimator's name and summary, and then a line with its options' defaults."""
    for name, estimator_class in estimators.items():
        yield name, (estimator_class.__doc__ or "").splitlines()[0]
        parameters = inspect.signature(estimator_class).parameters
        defaults = {key: parameters[key].default for key in estimator_class.options}
        if estimator_class.default_model:
            defaults["model"] = estimator_class.default_model
        if defaults:
            shown = (key if value is None else f"{key}={value}" for key, value in defaults.items())
            yield "", f"  options: {', '.join(shown)}"

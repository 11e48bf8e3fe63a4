"""The ``stacking`` recipe: does a stack of five classifiers beat each of them on NSL-KDD?"""

from functools import partial

from gpu_ids.recipes.base import Claim, Item, Measured, Recipe, Setup, holds

_METRICS = ("accuracy", "weighted_recall", "weighted_fpr", "weighted_precision", "weighted_f1")
_PUBLISHED = {
    "adaboost": (0.7844, 0.784, 0.174, 0.834, 0.783),
    "logitboost": (0.7472, 0.747, 0.210, 0.797, 0.745),
    "knn": (0.7936, 0.794, 0.165, 0.841, 0.792),
    "c45": (0.8153, 0.815, 0.146, 0.858, 0.815),
    "random-tree": (0.8136, 0.814, 0.160, 0.837, 0.814),
    "stacking": (0.8309, 0.829, 0.120, 0.875, 0.832),
    "stacking-rbf": (0.8309, 0.829, 0.120, 0.875, 0.832),
}
_SPECS = {"knn": "knn:k=1", "stacking-rbf": "stacking:kernel=rbf"}
ITEMS = [
    Item(name, "all", _SPECS.get(name, name), dict(zip(_METRICS, figures, strict=True)))
    for name, figures in _PUBLISHED.items()
]
_MEMBERS = list(_PUBLISHED)[:5]


def _beats_its_members(stack: str, measured: Measured) -> tuple[bool | None, str]:
    stacked, members = measured.figures.accuracy[stack], measured.figures.accuracy[_MEMBERS]
    evidence = f"{stacked:.2%}, against {members.max():.2%} for {members.fillna(0).idxmax()}"
    return holds(stacked > members.max(), stacked, members), evidence


def _is_over_83(measured: Measured) -> tuple[bool | None, str]:
    linear, rbf = measured.figures.accuracy[["stacking", "stacking-rbf"]]
    return holds(max(linear, rbf) > 0.83, linear, rbf), f"linear {linear:.2%}, RBF {rbf:.2%}"


RECIPE = Recipe(
    name="stacking",
    paper="A multi-classifier model for anomaly detection in network traffic (2019)",
    data="NSL-KDD's KDDTrain+ and KDDTest+",
    counts=[(125_973, 58_630), (22_544, 12_833)],
    items=lambda data: ITEMS,
    metrics=(*_METRICS, "roc_auc"),
    as_published=lambda data, test, seed: Setup(data, {"scaling": "minmax", "repeats": 1}, test),
    leak_free=lambda data, test, seed: Setup(data, {"repeats": 3}, test),
    departures=(
        "Nothing leaks. KNN's values are scaled without the logarithm, and there is one fit, so "
        "the random tree and the stacks depend on a single seed.",
    ),
    claims=(
        Claim("The linear stack beats its five members", partial(_beats_its_members, "stacking")),
        Claim("The RBF stack beats its five members", partial(_beats_its_members, "stacking-rbf")),
        Claim("The stack is over 83% accurate", _is_over_83),
    ),
    needs_test=True,
)

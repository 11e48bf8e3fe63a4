"""Describe an exported model: the lines that ``gpu-ids export`` prints."""

import math
from typing import Any

from gpu_ids.errors import join_truncated, plural
from gpu_ids.lite.serve.model import LiteModel
from gpu_ids.report.text.formats import lost_classes, per_100k, percent
from gpu_ids.study.hard_splits import LATER

_THRESHOLD_OUTCOMES = {
    "matched": "It was moved from 0.5 ({default}) to raise no more false alarms than",
    "moved": "It was moved from 0.5 ({default}) to come within the margins of",
    "none": "No threshold is within both margins of",
}
"""How the threshold was set. Each text is followed by the rates of all features."""


def describe_model(model: LiteModel) -> list[tuple[str, str]]:
    """Return headings with their text, starting with the figures on test flows if there are any."""
    about = model.about
    study = about["study"]
    data = join_truncated((file["name"] for file in about["data"]), 3)
    verdict = "" if study["verdict"] == "baseline" else f"; its verdict is {study['verdict']}"
    if study["lost_attacks"]:
        verdict += f"; loses {lost_classes(study['lost_attacks'], 6)}"
    lines = [
        *_tested(about),
        ("Model", f"{about['model']} on {about['selection']}, trained by {about['trained_by']}"),
        ("Features", join_truncated(model.features, 40)),
        (
            "Trained on",
            f"{plural(about['rows'], 'row')} of {data}"
            + (" (synthetic)" if about["synthetic"] else ""),
        ),
        ("In the study", _rates(study["attack_recall"], study["fpr"]) + verdict),
    ]
    if refitted := about.get("refitted"):
        parts = (
            f"the {refit['part']} by {refit['exported']}, "
            f"while the study measured {refit['measured']}"
            for refit in refitted
        )
        is_equivalent = study["backend"] in ("cpu", "cuda")
        effect = (
            "Both give the same answers"
            if is_equivalent
            else "The study's figures may not hold for it"
        )
        lines.append(("Refitted", f"{'; '.join(parts)}. {effect}"))
    rule = (
        "the likeliest class" if model.threshold is None else f"a score above {model.threshold:.9g}"
    )
    if held := about.get("held_out"):
        if held["recall"] is None:
            rule += (
                f": {per_100k(held['fpr'])} false alarms in 100,000 on {held['rows']:,} benign rows"
            )
        else:
            rule += f": {_rates(held['recall'], held['fpr'])} on {held['rows']:,} training rows"
        rule += " held out"
        if move := _THRESHOLD_OUTCOMES.get(held.get("margins")):
            default, full = (
                _rates(held[k]["recall"], held[k]["fpr"]) for k in ("at_default", "all_features")
            )
            rule += f". {move.format(default=default)} all features ({full})"
    return [*lines, ("Threshold", rule)]


def _tested(about: dict[str, Any]) -> list[tuple[str, str]]:
    """Describe the model's results on test flows, and whether it kept its false-positive budget."""
    if "tested" not in about:
        return []
    if not (tested := about["tested"]):
        lacking = "the run's test flows are not there, or have changed. Give them with --test"
        return [("Not checked", f"{lacking}; the threshold's figures are from training rows alone")]
    text = f"{_rates(tested['recall'], tested['fpr'])} on {tested['on']} ({tested['rows']:,} rows)"
    if tested["on"] == LATER:
        text += ", by a model and threshold made in the same way from the earlier ones"
    lines = [("Tested", text)]
    if budget := tested.get("max_fpr"):
        asked = f"the {per_100k(budget)} that was asked for"
        verdicts = {
            "kept": f"kept: within {asked}",
            "over": f"broken, though by no more than chance explains: over {asked}",
            "broken": f"BROKEN: {per_100k(tested['fpr'])} false alarms in 100,000 is "
            f"{tested['fpr'] / budget:.1f} times {asked}. The benign flows there differ from "
            "training's; train on flows like those that it will meet",
        }
        lines.append(("Budget", verdicts[tested["budget"]]))
    largest = sorted(tested["classes"].items(), key=lambda each: -each[1]["rows"])
    recalls = (f"{name} {found['recall']:.0%} of {found['rows']:,}" for name, found in largest)
    return [*lines, ("By class", join_truncated(recalls, 20))]


def _rates(recall: float | None, fpr: float | None) -> str:
    alarms = "-" if fpr is None or math.isnan(fpr) else per_100k(fpr)
    return f"recall {percent(recall)}, with {alarms} false alarms in 100,000"

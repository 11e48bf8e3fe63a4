"""Compare the meter that measured new flows with the one that measured a model's training flows.

Several meters write CICFlowMeter's column names with different values. A model that is given
another's flows can stop raising alarms, with no other sign.
"""

from collections.abc import Iterator, Sequence

from gpu_ids.data.io.stream import Stream
from gpu_ids.data.layouts.dialects import JAVA, METER, PYTHON_PORT
from gpu_ids.data.layouts.meters import DIFFERING_KEYS, is_like_ours, meter_column
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, join_truncated
from gpu_ids.lite.format.contents import LiteContents

_RETRAIN = "Train on your own captures, or on the corrected CICIDS2017."


def check_extractor(lite: LiteContents, stream: Stream) -> None:
    """Refuse flows whose values would mean something else to this model."""
    trained_on = lite.about["extractors"]
    extractor = stream.dialect.extractor
    is_ours = stream.capture is not None or extractor == METER
    if is_ours and JAVA in trained_on:
        raise InputError(
            f"{stream.where}: its flows are measured as the corrected CICFlowMeter does, and the "
            f"model learned from {_training_meter(lite)}, which ends flows and counts lengths and "
            f"flags differently. The model would miss attacks in silence. {_RETRAIN}"
        )
    if stream.capture:
        _check_can_measure(lite, stream.where)
    extractors = {extractor, *trained_on} - {""}
    if PYTHON_PORT in extractors and extractors != {PYTHON_PORT}:
        raise InputError(
            f"{stream.where}: it is from {extractor}, and the model learned from {trained_on[0]}. "
            "Their columns share names, but packet lengths and times mean other things. Train on "
            "flows from the same program."
        )


def extractor_notes(lite: LiteContents, streams: Sequence[Stream]) -> Iterator[str]:
    """Warn if the flows were measured by another build of the meter than the training flows."""
    trained_on = lite.about["extractors"]
    others = {stream.dialect.extractor for stream in streams} - {"", *trained_on}
    if not (trained_on and others):
        return
    meters = f"these flows were measured by {min(others)} and the training flows by {trained_on[0]}"
    differing = [each.name for each in lite.features if column_key(each.name) in DIFFERING_KEYS]
    if not is_like_ours([*others, *trained_on]):
        yield f"{meters}, whose values differ; check the scores on labelled flows"
    elif differing:
        yield (
            f"{meters}, which defines {join_truncated(differing, 3)} differently; score the "
            "capture itself, which is measured to suit the model"
        )


def _check_can_measure(lite: LiteContents, where: str) -> None:
    if not is_like_ours(lite.about["extractors"]):
        raise InputError(
            f"{where}: this is a packet capture, and the model learned from "
            f"{_training_meter(lite)}, whose values gpu-ids cannot measure. It would miss attacks "
            f"in silence. {_RETRAIN}"
        )
    if lacking := [each.name for each in lite.features if not meter_column(each.name)]:
        raise InputError(
            f"{where}: the model needs {join_truncated(lacking)}, which gpu-ids does not measure "
            "from packets. Run its study again with --drop for each."
        )


def _training_meter(lite: LiteContents) -> str:
    about = lite.about
    if about["synthetic"]:
        return "synthetic flows"
    if JAVA in about["extractors"]:
        return "the original CICFlowMeter"
    if about["extractors"]:
        return about["extractors"][0]
    layout = about.get("layout", "generic")
    return "flows of an unknown meter" if layout == "generic" else f"{layout} flows"

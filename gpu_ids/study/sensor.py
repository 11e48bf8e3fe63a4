"""Measure what the recommended features save in the flow meter, where they are its features."""

from contextlib import suppress
from dataclasses import replace

from gpu_ids.data.io.metering import find_captures
from gpu_ids.data.layouts.meters import is_as_in_2017, is_like_ours, meter_column
from gpu_ids.errors import InputError
from gpu_ids.packets.columns import definitions_of
from gpu_ids.packets.cost import FEWEST_PACKETS, count_packets, measure_costs
from gpu_ids.packets.synthetic import synthetic_capture
from gpu_ids.results.advice import REDUCE, MeterSaving, Recommendation
from gpu_ids.results.facts import Facts

_SAMPLE_BYTES = 64 << 20
"""How much of the user's captures is timed, in equal parts from the start of each."""
_MAX_CAPTURES = 16


def with_meter_saving(advice: Recommendation, facts: Facts) -> Recommendation:
    """Add the meter's speed and memory with the recommended features, and with all of them."""
    extractors = [file.extractor for file in facts.data.files]
    can_measure = is_like_ours(extractors) and all(map(meter_column, advice.features))
    if advice.outcome != REDUCE or not can_measure:
        return advice
    captures = _starts_of_captures(facts)
    is_synthetic = count_packets(captures) < FEWEST_PACKETS
    choices = [
        definitions_of(filter(None, map(meter_column, names)), is_as_in_2017(extractors))
        for names in (advice.features, facts.features)
    ]
    kept, full = measure_costs(choices, [synthetic_capture()] if is_synthetic else captures)
    saving = MeterSaving(
        packets_per_s=kept.packets_per_s,
        packets_per_s_full=full.packets_per_s,
        bytes_per_flow=kept.bytes_per_flow,
        bytes_per_flow_full=full.bytes_per_flow,
        synthetic=is_synthetic,
    )
    return replace(advice, meter=saving)


def _starts_of_captures(facts: Facts) -> list[bytes]:
    """Return the first bytes of the study's captures, or nothing if they have moved."""
    paths = [file.path for file in facts.files if file.packets]
    with suppress(InputError, OSError):
        sources = find_captures(paths)
        sources = sources[:: -(-len(sources) // _MAX_CAPTURES)]
        return [source.head(_SAMPLE_BYTES // len(sources)) for source in sources]
    return []

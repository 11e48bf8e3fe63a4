"""The definition of each feature, in the order and with the names of the corrected CICFlowMeter.

The state that the meter keeps follows from what the wanted definitions read.
"""

from collections.abc import Callable

import numpy as np

from gpu_ids.packets.closed import ClosedFlows
from gpu_ids.packets.state import Direction, Quantity

Definition = Callable[[ClosedFlows], np.ndarray]
Definitions = dict[str, Definition]

_FWD, _BWD, _BOTH = Direction.FORWARD, Direction.BACKWARD, Direction.BOTH
_LENGTH, _GAP = Quantity.LENGTH, Quantity.GAP
_TCP = 6
_ICMP_PROTOCOLS = (1, 58)
_STATISTICS = {
    "Total": ClosedFlows.total,
    "Min": ClosedFlows.min,
    "Max": ClosedFlows.max,
    "Mean": ClosedFlows.mean,
    "Std": ClosedFlows.std,
    "Variance": ClosedFlows.variance,
}


def _statistic(name: str, quantity: Quantity, direction: Direction = _BOTH) -> Definition:
    return lambda flows: _STATISTICS[name](flows, quantity, direction)


def _statistics(
    prefix: str, names: str, quantity: Quantity, direction: Direction = _BOTH
) -> Definitions:
    return {f"{prefix} {name}": _statistic(name, quantity, direction) for name in names.split()}


def _each_way(name: str, define: Callable[[ClosedFlows, Direction], np.ndarray]) -> Definitions:
    """Define a feature for each direction. ``{}`` in the name becomes Fwd or Bwd."""
    return {
        name.format("Fwd"): lambda flows: define(flows, _FWD),
        name.format("Bwd"): lambda flows: define(flows, _BWD),
    }


def _totals_each_way(name: str, quantity: Quantity) -> Definitions:
    return _each_way(name, lambda flows, direction: flows.total(quantity, direction))


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0) -> np.ndarray:
    """Return ``top / bottom``, or ``otherwise`` where ``bottom`` is 0."""
    return np.divide(top, bottom, out=np.full(len(top), float(otherwise)), where=bottom != 0)


def _bulks(way: str, direction: Direction) -> Definitions:
    def per_bulk(quantity: Quantity) -> Definition:
        return lambda flows: _ratio(
            flows.total(quantity, direction), flows.total(Quantity.BULKS, direction)
        )

    return {
        f"{way} Bytes/Bulk Avg": per_bulk(Quantity.BULK_BYTES),
        f"{way} Packet/Bulk Avg": per_bulk(Quantity.BULK_PACKETS),
        f"{way} Bulk Rate Avg": lambda flows: _ratio(
            flows.total(Quantity.BULK_BYTES, direction),
            flows.total(Quantity.BULK_TIME, direction) / 1e6,
        ),
    }


def _subflows(count: Definition) -> Definitions:
    """Define each direction's packets and bytes per subflow, given the number of subflows."""
    return {
        "Subflow Fwd Packets": lambda flows: _ratio(flows.packets(_FWD), count(flows)),
        "Subflow Fwd Bytes": lambda flows: _ratio(flows.total(_LENGTH, _FWD), count(flows)),
        "Subflow Bwd Packets": lambda flows: _ratio(flows.packets(_BWD), count(flows)),
        "Subflow Bwd Bytes": lambda flows: _ratio(flows.total(_LENGTH, _BWD), count(flows)),
    }


def _icmp_byte(shift: int) -> Definition:
    return lambda flows: np.where(
        np.isin(flows.protocol, _ICMP_PROTOCOLS), flows.icmp >> shift & 0xFF, -1
    )


def _connection_time(flows: ClosedFlows) -> np.ndarray:
    return np.where(flows.protocol == _TCP, flows.last - flows.total(Quantity.CONNECTION_START), 0)


def _rounded_down(definitions: Definitions) -> Definitions:
    def rounded(define: Definition) -> Definition:
        return lambda flows: np.trunc(define(flows))

    return {name: rounded(define) for name, define in definitions.items()}


FEATURES: Definitions = {
    "Flow Duration": lambda flows: flows.duration,
    "Total Fwd Packet": lambda flows: flows.packets(_FWD),
    "Total Bwd packets": lambda flows: flows.packets(_BWD),
    **_totals_each_way("Total Length of {} Packet", _LENGTH),
    **_statistics("Fwd Packet Length", "Max Min Mean Std", _LENGTH, _FWD),
    **_statistics("Bwd Packet Length", "Max Min Mean Std", _LENGTH, _BWD),
    "Flow Bytes/s": lambda flows: _ratio(flows.total(_LENGTH), flows.duration / 1e6, -1),
    "Flow Packets/s": lambda flows: _ratio(flows.packets(), flows.duration / 1e6, -1),
    **_statistics("Flow IAT", "Mean Std Max Min", _GAP),
    **_statistics("Fwd IAT", "Total Mean Std Max Min", _GAP, _FWD),
    **_statistics("Bwd IAT", "Total Mean Std Max Min", _GAP, _BWD),
    **_totals_each_way("{} PSH Flags", Quantity.PSH),
    **_totals_each_way("{} URG Flags", Quantity.URG),
    **_totals_each_way("{} RST Flags", Quantity.RST),
    **_totals_each_way("{} Header Length", Quantity.HEADER),
    **_each_way(
        "{} Packets/s",
        lambda flows, direction: _ratio(
            flows.packets(direction), np.maximum(flows.duration, 0) / 1e6
        ),
    ),
    **_statistics("Packet Length", "Min Max Mean Std Variance", _LENGTH),
    **{
        f"{flag} Flag Count": _statistic("Total", Quantity[flag])
        for flag in "FIN SYN RST PSH ACK URG CWR ECE".split()
    },
    "Down/Up Ratio": lambda flows: _ratio(flows.packets(_BWD), flows.packets(_FWD)),
    "Average Packet Size": _statistic("Mean", _LENGTH),
    **_each_way("{} Segment Size Avg", lambda flows, direction: flows.mean(_LENGTH, direction)),
    **_bulks("Fwd", _FWD),
    **_bulks("Bwd", _BWD),
    **_subflows(_statistic("Total", Quantity.LONG_GAPS)),
    "FWD Init Win Bytes": _statistic("Total", Quantity.FIRST_WINDOW, _FWD),
    "Bwd Init Win Bytes": _statistic("Total", Quantity.FIRST_WINDOW, _BWD),
    **_totals_each_way("{} Act Data Pkts", Quantity.DATA_PACKETS),
    **_each_way("{} Seg Size Min", lambda flows, direction: flows.min(Quantity.HEADER, direction)),
    **_statistics("Active", "Mean Std Max Min", Quantity.ACTIVE),
    **_statistics("Idle", "Mean Std Max Min", Quantity.IDLE),
    "ICMP Code": _icmp_byte(0),
    "ICMP Type": _icmp_byte(8),
    "Total TCP Flow Time": _connection_time,
}

AS_IN_2017: Definitions = {
    **_rounded_down(_bulks("Fwd", _FWD) | _bulks("Bwd", _BWD)),
    **_rounded_down(_subflows(ClosedFlows.packets)),
    "Bwd Init Win Bytes": _statistic("Total", Quantity.LAST_WINDOW, _BWD),
    "Fwd Act Data Pkts": lambda flows: (
        flows.total(Quantity.DATA_PACKETS, _FWD) - flows.total(Quantity.OPENS_WITH_DATA, _FWD)
    ),
}
"""The features that the earlier build, which made the corrected CICIDS2017 and CSE-CIC-IDS2018,
defined in another way. A model that learned from those sets must be given these."""

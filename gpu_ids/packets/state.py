"""What the meter keeps for each open flow: a row of 64-bit words.

The first ``FIXED_WORDS`` identify the flow and decide when it ends. Each further word holds one
``Statistic`` of one ``Quantity`` in one ``Direction``, and is kept only if a feature needs it.
"""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np

# The key comes first: the lower endpoint's address, the higher one's, and then a word with their
# ports, the protocol and the IP version, from its highest bits down.
LOWER_ADDRESS = 0
HIGHER_ADDRESS = 2
PORTS = 4
KEY_WORDS = 5
STATUS = 5
START = 6
LAST = 7
PACKETS = 8
"""The word that counts the forward packets. The next one counts the backward packets."""
FIXED_WORDS = 10

# The bits of the status word.
HIGHER_IS_FORWARD = 1
FINISHED = 2
SUPERSEDED = 4
"""A later flow has taken over this one's key."""
FORWARD_FIN = 8
BACKWARD_FIN = 16
CLOSING = 32
BOTH_CLOSING = 64
ICMP_SHIFT = 16
"""The ICMP type and code are in the bits from this one up."""

FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))


class Direction(IntEnum):
    """The packets that a quantity is taken over."""

    FORWARD = 0
    BACKWARD = 1
    BOTH = 2


class Statistic(IntEnum):
    """What a word holds of a quantity's values."""

    SUM = 0
    """Their sum or, for a quantity that has only one value at a time, that value."""
    MIN = 1
    MAX = 2
    SQUARES = 3
    """The sum of their squared deviations from the mean. Only this word is a float."""


class Quantity(IntEnum):
    """Something that is measured of a flow's packets. Times are in microseconds."""

    LENGTH = 0
    GAP = 1
    HEADER = 2
    DATA_PACKETS = 3
    OPENS_WITH_DATA = 4
    FIRST_WINDOW = 5
    LAST_WINDOW = 6
    LAST_TIME = 7
    LONG_GAPS = 8
    """The number of gaps over a second, which separate subflows."""
    IDLE = 9
    IDLE_PERIODS = 10
    ACTIVE = 11
    ACTIVE_PERIODS = 12
    ACTIVE_SINCE = 13
    BULKS = 14
    BULK_PACKETS = 15
    BULK_BYTES = 16
    BULK_TIME = 17
    RUN_START = 18
    """A *run* is a series of payload packets one way, which is a bulk once it has four."""
    RUN_PACKETS = 19
    RUN_BYTES = 20
    LAST_DATA_TIME = 21
    CONNECTION_START = 22
    """The start of the first flow of a connection that timeouts have cut into several."""
    FIN = 23
    SYN = 24
    RST = 25
    PSH = 26
    ACK = 27
    URG = 28
    ECE = 29
    CWR = 30


Slot = tuple[Quantity, Direction, Statistic]
ABSENT = 0
"""The position of a slot that is not kept."""


def lay_out(wanted: Iterable[Slot]) -> np.ndarray:
    """Return each slot's position in a flow's row, indexed by quantity, direction and statistic."""
    slots = {each for slot in wanted for each in (slot, *_needed_to_update(*slot))}
    positions = np.full((len(Quantity), len(Direction), len(Statistic)), ABSENT, np.uint8)
    # One direction's words are kept together, so that a packet touches fewer cache lines.
    ordered = sorted(slots, key=lambda slot: (slot[1] != Direction.BOTH, slot[1], slot))
    for position, slot in enumerate(ordered, FIXED_WORDS):
        positions[slot] = position
    return positions


def _needed_to_update(quantity: Quantity, direction: Direction, statistic: Statistic) -> list[Slot]:
    """Return the other slots that ``accumulate`` reads in order to update this one."""
    needed: list[tuple[Quantity, Direction]] = []
    if statistic == Statistic.SQUARES:
        needed.append((quantity, direction))
    if quantity == Quantity.GAP and direction != Direction.BOTH:
        needed.append((Quantity.LAST_TIME, direction))
    elif quantity in (Quantity.IDLE, Quantity.IDLE_PERIODS):
        needed.append((Quantity.IDLE_PERIODS, direction))
    elif quantity in (Quantity.ACTIVE, Quantity.ACTIVE_PERIODS):
        needed += [(Quantity.ACTIVE_PERIODS, direction), (Quantity.ACTIVE_SINCE, direction)]
    elif Quantity.BULKS <= quantity <= Quantity.BULK_TIME:
        needed += [
            (Quantity.LAST_DATA_TIME, each) for each in (Direction.FORWARD, Direction.BACKWARD)
        ]
        needed += [(Quantity.RUN_START, direction), (Quantity.RUN_PACKETS, direction)]
        needed.append((Quantity.RUN_BYTES, direction))
    return [(*pair, Statistic.SUM) for pair in needed]

"""``ClosedFlows``: the state of some finished flows, as columns to compute features from."""

from typing import NamedTuple

import numpy as np

from gpu_ids.packets import state
from gpu_ids.packets.state import Direction, Quantity, Slot, Statistic


class Endpoints(NamedTuple):
    """One end of each flow. An IPv4 address is in ``low``, with ``high`` 0."""

    high: np.ndarray
    low: np.ndarray
    port: np.ndarray


class ClosedFlows:
    """Some closed flows. ``words`` has a row for each word of state, at the positions ``slots``."""

    def __init__(self, words: np.ndarray, slots: np.ndarray) -> None:
        self._words = words
        self._slots = slots
        self.start = words[state.START]
        self.last = words[state.LAST]
        self.duration = self.last - self.start
        self.protocol = words[state.PORTS] >> 8 & 0xFF
        self.version = words[state.PORTS] & 0xFF
        self.icmp = words[state.STATUS] >> state.ICMP_SHIFT

    def __len__(self) -> int:
        return self._words.shape[1]

    def endpoints(self, direction: Direction) -> Endpoints:
        """Return the senders of that direction's packets."""
        words = self._words
        is_higher = (words[state.STATUS] & state.HIGHER_IS_FORWARD) != direction
        high, low = (
            np.where(is_higher, words[state.HIGHER_ADDRESS + i], words[state.LOWER_ADDRESS + i])
            for i in range(2)
        )
        port = words[state.PORTS] >> np.where(is_higher, 16, 32) & 0xFFFF
        return Endpoints(high.view(np.uint64), low.view(np.uint64), port)

    def packets(self, direction: Direction = Direction.BOTH) -> np.ndarray:
        if direction == Direction.BOTH:
            return self.packets(Direction.FORWARD) + self.packets(Direction.BACKWARD)
        return self._words[state.PACKETS + direction]

    def total(self, quantity: Quantity, direction: Direction = Direction.BOTH) -> np.ndarray:
        return self._word((quantity, direction, Statistic.SUM))

    def min(self, quantity: Quantity, direction: Direction = Direction.BOTH) -> np.ndarray:
        return self._word((quantity, direction, Statistic.MIN))

    def max(self, quantity: Quantity, direction: Direction = Direction.BOTH) -> np.ndarray:
        return self._word((quantity, direction, Statistic.MAX))

    def mean(self, quantity: Quantity, direction: Direction = Direction.BOTH) -> np.ndarray:
        """Return the mean, which is 0 for no values."""
        return self.total(quantity, direction) / np.maximum(self._count(quantity, direction), 1)

    def variance(self, quantity: Quantity, direction: Direction = Direction.BOTH) -> np.ndarray:
        """Return the sample variance, which is 0 for fewer than two values."""
        squares = self._word((quantity, direction, Statistic.SQUARES)).view(np.float64)
        return squares / np.maximum(self._count(quantity, direction) - 1, 1)

    def std(self, quantity: Quantity, direction: Direction = Direction.BOTH) -> np.ndarray:
        return np.sqrt(self.variance(quantity, direction))

    def _count(self, quantity: Quantity, direction: Direction) -> np.ndarray:
        if quantity == Quantity.IDLE:
            return self.total(Quantity.IDLE_PERIODS)
        if quantity == Quantity.ACTIVE:
            return self.total(Quantity.ACTIVE_PERIODS)
        return self.packets(direction) - 1 if quantity == Quantity.GAP else self.packets(direction)

    def _word(self, slot: Slot) -> np.ndarray:
        return self._words[self._slots[slot]]


class SlotRecorder(ClosedFlows):
    """Stands in for closed flows, to find out which slots a feature's definition reads."""

    def __init__(self) -> None:
        super().__init__(np.zeros((state.FIXED_WORDS, 0), np.int64), state.lay_out([]))
        self.read: set[Slot] = set()

    def _word(self, slot: Slot) -> np.ndarray:
        self.read.add(slot)
        return self.start

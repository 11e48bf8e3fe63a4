"""How Ctrl-C and SIGTERM end a command that may be reading a live stream."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpu_ids.data.io.sources import Source

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stopping(capture: "Source | None") -> Iterator[list[int]]:
    """Make either signal raise ``KeyboardInterrupt``, and yield a list of those that arrive.

    If ``capture`` is a live stream of packets, the first signal only ends that stream. The flows
    that are still open, which are those of the last two minutes, are then not lost.
    """
    from gpu_ids.data.io.piped import Piped

    received: list[int] = []

    def handle(number: int, _: Any) -> None:
        received.append(number)
        if len(received) > 1 or not isinstance(capture, Piped):
            raise KeyboardInterrupt
        capture.end_soon()

    previous_handlers = [signal.signal(number, handle) for number in _SIGNALS]
    try:
        yield received
    finally:
        for number, handler in zip(_SIGNALS, previous_handlers, strict=True):
            signal.signal(number, handler)


def exit_status(signals: list[int]) -> int:
    """Return the shell's status for a command that these signals ended, or 0 for none."""
    return 128 + signals[0] if signals else 0

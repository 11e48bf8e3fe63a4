"""Counter-based random numbers: the same key gives the same draw on any thread."""

import numpy as np

from gpu_ids.kernels.cpu.jit import inline


@inline
def mix(key: np.uint64, counter: int) -> np.uint64:
    """64 random bits: output number ``counter`` of SplitMix64 started at ``key``."""
    z = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def below(bits: np.uint64, limit: int) -> np.uint64:
    """A whole number under ``limit`` (at most 2³²), from the high half of ``bits``."""
    return ((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)

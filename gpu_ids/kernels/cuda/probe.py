"""The smallest kernel, to learn whether kernels compile and launch here."""

import numpy as np
from numba import cuda

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.launch import block_each


@cuda.jit  # not cached, so that the compiler is tried too
def number_threads(numbers: Array) -> None:
    numbers[cuda.threadIdx.x] = cuda.threadIdx.x


def try_a_kernel(device: Device) -> None:
    """Compile and run a trivial kernel, and raise an error if that fails."""
    blocks, threads = block_each(1, device)
    numbers = device.xp.zeros(threads, np.int32)
    number_threads[blocks, threads](numbers)
    if not np.array_equal(device.to_host(numbers), np.arange(threads)):
        raise RuntimeError("it gave a wrong answer")

"""Run every comparison through numba-cuda's real compile, link and launch, on a stub driver.

The stub hands each launch to the emulator with the parameters that the driver got, so a fault in
how arguments are packed gives a wrong answer. It needs a process of its own, and prints JSON.
"""

import ctypes
import json
from itertools import product

from tests.emulator import build, emulated

ON_LAUNCH = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_uint * 6), ctypes.c_void_p)
LAUNCH_FAILED = 719


def main():
    driver = ctypes.CDLL(build.shared_library("driver.cpp", "libcuda.so.1"), ctypes.RTLD_GLOBAL)
    kernels = set()

    def through_the_driver(launch):
        status = []

        @ON_LAUNCH
        def on_launch(shape, parameters):
            status.append(LAUNCH_FAILED)  # unless this returns: ctypes only prints an exception
            assert list(shape.contents) == [*launch.grid, launch.threads, 1, 1]
            launch.run(parameters)
            status[-1] = 0
            return 0

        address = ctypes.cast(on_launch, ctypes.c_void_p).value
        ctypes.c_void_p.in_dll(driver, "stub_on_launch").value = address
        launch.kernel.configure(*launch.shape)(*launch.given)
        assert status == [0], launch.kernel
        kernels.add(launch.kernel)

    with emulated(launch=through_the_driver) as card:
        from benchmarks.gpu_same import COMPARISONS, is_same
        from gpu_ids.backends import BACKENDS

        obstacle = BACKENDS["cuda"].obstacle()
        cases = product(COMPARISONS, ["ragged blocks", "many rows"])
        same = all(is_same(what, shape, False, card) for what, shape in cases)
    found = {"obstacle": obstacle, "same": same, "launched": [own.__name__ for own in kernels]}
    found["compiled"] = [own.__name__ for own in kernels if own.stats.cache_misses]
    print(json.dumps(found))


if __name__ == "__main__":
    main()

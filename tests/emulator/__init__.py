"""A GPU for the tests: the compiled kernels run on the CPU, and NumPy plays CuPy.

It finds wrong answers, races and stray accesses, and counts launches, syncs and bytes. It says
nothing of speed.
"""

import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from unittest.mock import patch

from gpu_ids.backends import probe
from gpu_ids.execution import stopwatch
from gpu_ids.study import latency


@contextmanager
def emulated(checked=False, launch=None):
    """Within the block, the ``cuda`` backend finds a card. ``checked`` watches every access."""
    from numba.cuda.dispatcher import CUDADispatcher

    import gpu_ids.kernels.cuda  # noqa: F401  (it readies NumPy for numba-cuda)
    from tests.emulator import arrays
    from tests.emulator.launch import Launch

    def configured(kernel, shape):
        return lambda *given: (launch or Launch.run)(Launch(kernel, shape, given, checked))

    with ExitStack() as stack:
        stack.enter_context(replaced_modules({"cupy": arrays.Cupy()}))
        stack.enter_context(patch.object(CUDADispatcher, "__getitem__", configured))
        if find_spec("xgboost"):
            stack.enter_context(_xgboost_on_the_card())
        # Times mean nothing here, so nothing is repeated for their sake.
        stack.enter_context(patch.multiple(stopwatch, SHORT=0, LONG=0))
        stack.enter_context(patch.multiple(latency, BATCHES=(1,), MOST_CALLS=1))
        for answer in (probe.card, probe.cuda_obstacle, probe.rapids_obstacle):
            answer.cache_clear()
            stack.callback(answer.cache_clear)
        yield probe.card()


@contextmanager
def _xgboost_on_the_card():
    """The real library does the work, on the CPU, and says that it did."""
    import xgboost

    from tests.emulator.arrays import OnCard, counts

    matrix, predict = xgboost.QuantileDMatrix.__init__, xgboost.Booster.inplace_predict

    def taking(method, answer):
        def call(self, rows, *args, **kwargs):
            if not isinstance(rows, OnCard):
                return method(self, rows, *args, **kwargs)
            counts["xgboost_calls_on_card"] += 1
            return answer(method(self, rows.values, *args, **kwargs))

        return call

    with (
        patch.object(xgboost, "build_info", lambda: {"USE_CUDA": True, "CUDA_VERSION": [12, 0]}),
        patch.object(xgboost.QuantileDMatrix, "__init__", taking(matrix, lambda _: None)),
        patch.object(xgboost.Booster, "inplace_predict", taking(predict, OnCard)),
    ):
        yield


@contextmanager
def replaced_modules(modules):
    """Unlike ``patch.dict``, it keeps the modules that are imported meanwhile."""
    before = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    try:
        yield
    finally:
        for name in modules:
            del sys.modules[name]
        sys.modules.update(before)


@contextmanager
def counting():
    """Gives a counter that, after the block, holds what the card was asked to do in it."""
    from tests.emulator.arrays import counts

    before, found = counts.copy(), Counter()
    yield found
    found.update(counts - before)

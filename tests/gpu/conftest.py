import pytest

from gpu_ids.backends import BACKENDS
from gpu_ids.backends.probe import card


@pytest.fixture
def device():
    """A real card or, with NUMBA_ENABLE_CUDASIM=1, the simulator."""
    if BACKENDS["cuda"].obstacle():
        pytest.skip("needs a GPU, or the simulator")
    return card()

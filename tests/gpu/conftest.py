import pytest

from gpu_ids.backends import BACKENDS
from gpu_ids.backends.probe import card
from tests.emulator import emulated
from tests.helpers import ROOT


@pytest.fixture
def emulator(compilers):
    with emulated() as device:
        yield device


@pytest.fixture
def checked_emulator(compilers):
    with emulated(checked=True) as device:
        yield device


@pytest.fixture
def device(request):
    """A real card if there is one, and otherwise the emulator with its checks on."""
    return request.getfixturevalue("checked_emulator") if BACKENDS["cuda"].obstacle() else card()


@pytest.fixture
def emulated_processes(compilers, monkeypatch):
    """The environment in which every new Python process has the emulated card."""
    path = f"{ROOT}:{ROOT / 'tests/emulator/site'}"
    monkeypatch.setenv("PYTHONPATH", path)
    return {"PYTHONPATH": path}

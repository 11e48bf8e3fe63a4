"""With this folder on PYTHONPATH, every Python process has the emulated card."""

from tests.emulator import emulated

_for_good = emulated()
_for_good.__enter__()

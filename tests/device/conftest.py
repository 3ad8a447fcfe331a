import pytest

from pmlt.device.emulator import CORES


@pytest.fixture(scope="session")
def core(need):
    """`core("cortex-m4")` gives that processor, if its tools are installed."""

    def find(name):
        need(CORES[name].compiler)
        need(CORES[name].emulator.split()[0])
        return CORES[name]

    return find

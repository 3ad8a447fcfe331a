import numpy as np
import pytest
from PIL import Image

from pmlt.device.emulator import CORES


@pytest.fixture(scope="session")
def core(need):
    """`core("cortex-m4")` gives that processor, if its tools are installed."""

    def find(name):
        need(CORES[name].compiler)
        need(CORES[name].emulator.split()[0])
        return CORES[name]

    return find


@pytest.fixture(scope="session")
def portraits(face_set):
    """For each of four people, the enrolment and the probe picture, as 320 x 240 frames."""
    frames = {}
    for row in sorted(face_set("london"), key=lambda row: (row.person, row.role))[:8]:
        frame = Image.new("L", (320, 240), 128)
        frame.paste(Image.open(row.path).convert("L").resize((300, 300)), (10, -30))
        frames.setdefault(row.person, []).append(np.asarray(frame))
    return list(frames.values())

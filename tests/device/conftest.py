import numpy as np
import pytest
from PIL import Image

import pmlt
from pmlt.device import selftest
from pmlt.device.emulator import CORES
from pmlt.modelfile.container import numbers, pack, unpack
from pmlt.thesis.layout import Layout
from tests.fuzz import seeds


@pytest.fixture(scope="session")
def core(need):
    """`core("cortex-m4")` gives that processor, if its tools are installed."""

    def find(name):
        need(CORES[name].compiler)
        need(CORES[name].emulator.split()[0])
        return CORES[name]

    return find


@pytest.fixture(scope="session")
def thesis_engine(engine):
    """The thesis recipe at full size with every stage, and with made-up parameters."""
    own = seeds.thesis(Layout(), 16, "g", general=True, light_rounds=1, anchors=2)
    borrowed = {tag: unpack(engine.file)[tag] for tag in ("LOCR", "QUAL")}
    borrowed["CALB"] = numbers(0, 1, *[knot << 15 for knot in range(-9, 10)] * 2)
    return pmlt.Engine(selftest.renew(pack(borrowed | own)))


@pytest.fixture(scope="session")
def portraits(face_set):
    """For each of four people, the enrolment and the probe picture, as 320 x 240 frames."""
    frames = {}
    for row in sorted(face_set("london"), key=lambda row: (row.person, row.role))[:8]:
        frame = Image.new("L", (320, 240), 128)
        frame.paste(Image.open(row.path).convert("L").resize((300, 300)), (10, -30))
        frames.setdefault(row.person, []).append(np.asarray(frame))
    return list(frames.values())

"""The engine's first stages in a program of their own, under ASan and UBSan."""

import subprocess

import numpy as np
import pytest

from pmlt.data.pictures import read_grey

OPERATIONS = ["open", "read", "resample", "fit", "locate", "assess", "likelihood"]
FORMATS = ["grey8", "grey16", "rgb", "bgr", "rgb565le", "rgb565be", "yuyv", "nv12", "nv21"]


class Sight:
    def __init__(self, process):
        self.process = process

    def ask(
        self,
        operation,
        data,
        *values,
        size=None,
        kind="grey8",
        stride=0,
        bits=16,
        turns=0,
        mirrored=False,
    ):
        """The status and the numbers. `data` is a grey picture, or bytes with their `size`."""
        if isinstance(data, np.ndarray):
            size, data = size or data.shape[1::-1], data.tobytes()
        kind = FORMATS.index(kind) if kind in FORMATS else kind
        words = [OPERATIONS.index(operation), len(data), *(size or (0, 0)), kind, stride, bits]
        words += [turns, mirrored, *values, *[0] * (11 - len(values))]
        self.process.stdin.write(np.array(words, "<i8").tobytes() + data)
        self.process.stdin.flush()
        head = self.process.stdout.read(8)
        assert head, self.process.stderr.read().decode()
        status, count = np.frombuffer(head, "<i4")
        return status, np.frombuffer(self.process.stdout.read(4 * count), "<i4")

    def at(self, operation, picture, points):
        fixed = np.rint(np.asarray(points) * 256).astype(np.int64)
        return self.ask(operation, picture, len(points), *fixed.ravel())


@pytest.fixture
def sight(compile_cpp, engine):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([compile_cpp("sight.cpp", sanitize=True)], **pipes) as process:
        served = Sight(process)
        assert served.ask("open", engine.file)[0] == 0
        yield served


@pytest.fixture(scope="session")
def portraits(face_set):
    """Pictures of twelve people before one camera, with their landmarks."""
    return [(read_grey(row.path), row.landmarks) for row in face_set("essex")[:60:5]]

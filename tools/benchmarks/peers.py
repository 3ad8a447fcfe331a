"""The systems that pmlt is measured against, and a fair way to time them."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from pmlt.data.faces import Row, read_faces

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("PMLT_SHARED", ROOT.parent / "shared"))
_RIVAL_SHAPE = [[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]]
_RIVAL_SIDE = 112

cv2.setNumThreads(1)


def face_rows(name: str, *roles: str) -> list[Row]:
    """The rows of one of the face sets, with those roles or with any."""
    if not (SHARED / "faces" / name).is_dir():
        sys.exit(f"This needs the face set {SHARED / 'faces' / name}. PMLT_SHARED moves it.")
    rows = read_faces(SHARED / "faces" / name).rows
    return [row for row in rows if not roles or row.role in roles]


def seconds(
    *works: Callable[[], object],
    rounds: int = 7,
    clock: Callable[[], float] = time.process_time,
) -> list[float]:
    """The least time of one call of each. They take turns, so that they meet the same machine."""

    def timed(work: Callable[[], object], calls: int) -> float:
        start = clock()
        for _ in range(calls):
            work()
        return (clock() - start) / calls

    calls = [max(1, round(0.02 / max(timed(work, 1), 1e-5))) for work in works]
    turns = [list(map(timed, works, calls)) for _ in range(rounds)]
    return [min(column) for column in zip(*turns, strict=True)]


class Rival:
    """Espressif's MFN_S8_V1 in float32, on one thread. A score is the dot product."""

    def __init__(self, runtime: Literal["onnxruntime", "openvino"] = "onnxruntime") -> None:
        path = SHARED / "rival/espdl_mfn.onnx"
        self._run: Callable[[NDArray[np.float32]], NDArray[np.float32]]
        if runtime == "onnxruntime":
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            self._run = lambda image: session.run(None, {"image": image})[0]
        else:
            # Without this, importing OpenVINO reports the import to its makers.
            sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
            import openvino

            core = openvino.Core()
            model = core.read_model(path)
            model.reshape([1, 3, _RIVAL_SIDE, _RIVAL_SIDE])
            settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
            compiled = core.compile_model(model, "CPU", settings)
            self._run = lambda image: compiled(image)[0]

    @staticmethod
    def align(picture: NDArray[np.uint8], landmarks: NDArray[np.float64]) -> NDArray[np.float32]:
        """Its input, from a grey or RGB picture and five landmarks."""
        source, target = landmarks @ [1, 1j], np.array(_RIVAL_SHAPE) @ [1, 1j]
        gain, offset = np.polyfit(source, target, 1)
        matrix = np.array(
            [[gain.real, -gain.imag, offset.real], [gain.imag, gain.real, offset.imag]]
        )
        size = (_RIVAL_SIDE, _RIVAL_SIDE)
        crop = cv2.warpAffine(picture, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        planes = np.atleast_3d(crop).transpose(2, 0, 1)
        return np.broadcast_to(planes, (1, 3, *size)).astype(np.float32, order="C")

    def run(self, aligned: NDArray[np.float32]) -> NDArray[np.float32]:
        """One face through the network: 512 numbers of unit length."""
        return np.array(self._run(aligned)[0])

    def embed(
        self, picture: NDArray[np.uint8], landmarks: NDArray[np.float64]
    ) -> NDArray[np.float32]:
        return self.run(self.align(picture, landmarks))


class Lbph:
    """OpenCV's LBPH with its default settings, on aligned crops such as `Face.crop`."""

    def __init__(self, references: Sequence[NDArray[np.uint8]]) -> None:
        self.recogniser = cv2.face.LBPHFaceRecognizer.create()
        self.recogniser.train(list(references), np.arange(len(references), dtype=np.int32))

    def scores(self, probes: Iterable[NDArray[np.uint8]]) -> NDArray[np.float64]:
        """Probes x references. Higher is more alike."""
        rows = []
        for crop in probes:
            collector = cv2.face.StandardCollector.create()
            self.recogniser.predict_collect(crop, collector)
            rows.append([-distance for _, distance in sorted(collector.getResults())])
        return np.array(rows)

"""A larger face embedder, given as an ONNX file, that labels the training pictures."""

import sys
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pmlt.errors import BadInput
from pmlt.training.terminal import canvas

# Where ArcFace-style embedders expect the landmarks, in a 112 px crop.
ARCFACE_SHAPE = np.array(
    [[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]]
)
ARCFACE_SIDE = 112
# Gain and offset for the pixel ranges in use: 0 to 255, -1 to 1 and 0 to 1.
_RANGES = [(1.0, 0.0), (1 / 127.5, -1.0), (1 / 255, 0.0)]


class Teacher:
    """Runs on OpenVINO, which labels several times faster than onnxruntime on a CPU."""

    def __init__(self, path: Path, samples: torch.Tensor) -> None:
        """`samples` are canvases of different people. They reveal the model's pixel range."""
        # Without this, importing OpenVINO reports the import to its makers.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        core = openvino.Core()
        try:
            model = core.read_model(path)
            sizes = [d.get_length() if d.is_static else 0 for d in model.input().partial_shape]
            self._channels_last = sizes[3] in (1, 3)
            sizes = [1, *(size or ARCFACE_SIDE for size in sizes[1:])]
            model.reshape(sizes)
            threads = {"INFERENCE_NUM_THREADS": torch.get_num_threads()}
            self._run = core.compile_model(model, "CPU", threads)
        except (RuntimeError, IndexError) as error:
            raise BadInput(f"{path} is not an ONNX model with one picture as input") from error
        self._sizes = sizes
        height, width = sizes[1:3] if self._channels_last else sizes[2:4]
        gain, offset = canvas.similarity(ARCFACE_SHAPE * width / ARCFACE_SIDE, canvas.SHAPE)
        points = canvas.as_points(gain * canvas.pixel_grid(width, height) + offset)
        self._grid = torch.from_numpy(points).float()
        self._range = max(_RANGES, key=lambda span: self._separation(samples, span))

    def __call__(self, canvases: torch.Tensor) -> NDArray[np.float32]:
        """Unit embeddings of N canvases."""
        return self._embed(canvases, self._range)

    def _embed(self, canvases: torch.Tensor, span: tuple[float, float]) -> NDArray[np.float32]:
        grid = self._grid.expand(len(canvases), -1, -1, -1)
        crops = (canvas.resample(canvases.float(), grid) * span[0] + span[1]).numpy()
        crops = crops[..., None] if self._channels_last else crops[:, None]
        rows = np.stack([self._run(np.broadcast_to(c, self._sizes).copy())[0] for c in crops])
        rows = rows.reshape(len(crops), -1).astype(np.float32)
        return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12))

    def _separation(self, samples: torch.Tensor, span: tuple[float, float]) -> float:
        """How much more a face resembles its own mirror image than the other faces."""
        table = self._embed(samples, span) @ self._embed(samples.flip(2), span).T
        return float(np.diag(table).mean() - table.mean())

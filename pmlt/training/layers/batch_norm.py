"""Batch normalisation with its ReLU, fused where that is faster."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pmlt.native import host


def _rows(x: Tensor) -> NDArray[np.uint16]:
    """The bits of an N x C x H x W tensor, a row for each pixel. A view if channels come last."""
    return x.detach().permute(0, 2, 3, 1).reshape(-1, x.shape[1]).view(torch.uint16).numpy()


def _blank_like(x: Tensor) -> Tensor:
    return x.new_empty(x.permute(0, 2, 3, 1).shape).permute(0, 3, 1, 2)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: nn.BatchNorm2d, floor: float
    ) -> Tensor:
        rows, y = _rows(x), _blank_like(x)
        mean, square = host().batch_norm.moments(rows) / len(rows)
        variance = np.maximum(square - mean**2, 0)
        for running, now in ((norm.running_mean, mean), (norm.running_var, variance)):
            assert running is not None and norm.momentum is not None
            running.lerp_(torch.from_numpy(now).float(), norm.momentum)
        scale = (variance + norm.eps) ** -0.5
        gain = weight.detach().numpy() * scale
        line = np.stack([gain, bias.detach().numpy() - mean * gain])
        host().batch_norm.apply(rows, line, floor, _rows(y))
        context.state = rows, line, floor, mean, scale
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        rows, line, floor, mean, scale = context.state
        given, back = _rows(gradient), _blank_like(gradient)
        for_bias, products = host().batch_norm.gradient_moments(rows, given, line, floor)
        for_weight = (products - mean * for_bias) * scale
        slope = -line[0] * scale * for_weight / len(rows)
        table = np.stack([*line, slope, -line[0] * for_bias / len(rows) - slope * mean])
        host().batch_norm.propagate(rows, given, table, floor, _rows(back))
        return (
            back,
            torch.from_numpy(for_weight).float(),
            torch.from_numpy(for_bias).float(),
            None,
            None,
        )


def normalise(x: Tensor, norm: nn.BatchNorm2d, relu: bool) -> Tensor:
    if norm.training and x.is_cpu and x.dtype == torch.bfloat16:
        fused: Tensor = _Fused.apply(x, norm.weight, norm.bias, norm, 0.0 if relu else -np.inf)
        return fused
    y: Tensor = norm(x)
    return y.relu_() if relu else y

"""One layer in floating point, and the same layer rounded as the engine rounds it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

from pmlt.modelfile.layers import HIGHEST, Filter, Kind, Shape, Step
from pmlt.training.layers.batch_norm import normalise

_ONE = 1 << 16


def rounded(values: Tensor) -> Tensor:
    """Rounds, and lets the gradient through."""
    return values + (values.round() - values).detach()


class _StridedDepthwise(torch.autograd.Function):
    """PyTorch's own gradient for this input is up to a hundred times slower on a CPU."""

    @staticmethod
    def forward(context: Any, x: Tensor, weights: Tensor, stride: int, padding: int) -> Tensor:
        context.save_for_backward(x, weights)
        context.geometry = stride, padding
        return functional.conv2d(x, weights, None, stride, padding, 1, len(weights))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weights = context.saved_tensors
        stride, padding = context.geometry
        spread = torch.zeros_like(x)
        spread[:, :, ::stride, ::stride] = gradient
        back = functional.conv2d(spread, weights.flip(2, 3), None, 1, padding, 1, len(weights))
        change = conv2d_weight(x, weights.shape, gradient, stride, padding, 1, len(weights))
        return back, change, None, None


class Convolution(nn.Module):
    """Starts with batch normalisation, which `fold` turns into a plain bias."""

    def __init__(self, step: Step, source: Shape) -> None:
        super().__init__()
        self.step = step
        self.depthwise = step.kind == Kind.DEPTHWISE
        depth = step.kernel**2 * (1 if self.depthwise else source[2])
        self.weights = nn.Parameter(torch.randn(step.shape[2], depth) / (2 * depth) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(step.shape[2]), requires_grad=False)
        self.norm: nn.BatchNorm2d | None = nn.BatchNorm2d(step.shape[2], momentum=0.03)
        if step.adds is not None:
            nn.init.constant_(self.norm.weight, 0.3)

    @torch.no_grad()
    def fold(self) -> None:
        if (norm := self.norm) is None:
            return
        assert norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        self.weights.mul_(gain[:, None])
        self.bias.copy_(norm.bias - norm.running_mean * gain).requires_grad_()
        self.norm = None

    def _spread(self, per_input: Tensor) -> Tensor:
        """A value for each input channel, laid out like the weights."""
        return per_input[:, None] if self.depthwise else per_input.repeat(self.step.kernel**2)

    def least_unit(self, source_unit: Tensor) -> Tensor:
        """With a finer unit, an output's sum could come within a third of overflowing."""
        reach = (self.weights.abs() * self._spread(source_unit)).sum(1) * HIGHEST + self.bias.abs()
        return reach * (1.5 * _ONE / 2**31)

    def _whole_weights(self, source_unit: Tensor, unit: Tensor) -> tuple[Tensor, Tensor]:
        scaled = self.weights * self._spread(source_unit) * (_ONE / unit[:, None])
        # The slack lets weights that are already whole keep their multiplier.
        multipliers = (scaled.detach().abs().amax(1, keepdim=True) / (HIGHEST + 0.01)).ceil()
        multipliers = multipliers.clamp(min=1)
        return rounded(scaled / multipliers), multipliers

    def rounded_weights(self, source_unit: Tensor, unit: Tensor) -> Tensor:
        whole, multipliers = self._whole_weights(source_unit, unit)
        return whole * (multipliers * unit[:, None] / _ONE) / self._spread(source_unit)

    @torch.no_grad()
    def export(
        self, source_unit: Tensor, source_zero: Tensor, unit: Tensor, zero: Tensor
    ) -> Filter:
        whole, multipliers = (t.double().round() for t in self._whole_weights(source_unit, unit))
        offset = (whole * self._spread(source_zero)).sum(1) * multipliers[:, 0]
        biases = ((self.bias / unit).double() + zero + 0.5) * _ONE - offset
        return Filter(*(t.cpu().numpy() for t in (whole, multipliers[:, 0], biases)))

    @torch.no_grad()
    def restore(
        self, values: Filter, source_unit: Tensor, source_zero: Tensor, unit: Tensor, zero: Tensor
    ) -> None:
        """Undoes `export`."""
        scaled = torch.from_numpy(values.weights * values.multipliers[:, None] / _ONE)
        offset = (scaled * self._spread(source_zero)).sum(1)
        self.weights.copy_(scaled * unit[:, None] / self._spread(source_unit))
        self.bias.copy_((torch.from_numpy(values.biases) / _ONE + offset - zero - 0.5) * unit)

    def forward(self, x: Tensor, weights: Tensor, padding: int, earlier: Tensor | None) -> Tensor:
        step = self.step
        kernels = weights.to(x.dtype).view(len(weights), step.kernel, step.kernel, -1)
        kernels = kernels.permute(0, 3, 1, 2)
        if self.depthwise and step.shape[:2] == (1, 1) and x.shape[2:] == kernels.shape[2:]:
            y = (x * kernels[:, 0]).sum((2, 3), keepdim=True)
        elif step.kernel > 1 and padding == 0 and x.shape[2:] == kernels.shape[2:]:
            y = functional.linear(x.permute(0, 2, 3, 1).flatten(1), weights)[..., None, None]
        elif self.depthwise and step.stride > 1 and 2 * padding + 1 == step.kernel:
            y = _StridedDepthwise.apply(x, kernels, step.stride, padding)
        else:
            groups = len(weights) if self.depthwise else 1
            y = functional.conv2d(x, kernels, None, step.stride, padding, 1, groups)
        relu = step.relu and earlier is None
        if self.norm is not None:
            y = normalise(y, self.norm, relu)
        else:
            y = y + self.bias.to(y.dtype)[:, None, None]
            y = y.relu_() if relu else y
        if earlier is None:
            return y
        return (y + earlier).relu_() if step.relu else y + earlier

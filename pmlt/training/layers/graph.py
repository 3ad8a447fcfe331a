"""A network of the engine's layers."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from pmlt.modelfile.layers import HIGHEST, MIDDLE, Kind, Shape, Step, network_bytes, read_filters
from pmlt.training.layers.convolution import Convolution

_INPUT_UNIT = 1 / 32


class _Levels(nn.Module):
    """What a tensor's bytes mean: (byte - zero) x unit, for each channel."""

    unit: Tensor
    zero: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("unit", torch.full((channels,), _INPUT_UNIT))
        self.register_buffer("zero", torch.full((channels,), float(MIDDLE)))

    def forward(self, x: Tensor) -> Tensor:
        flat = x.permute(0, 2, 3, 1).float()
        inside = flat.clamp(-self.zero * self.unit, (HIGHEST - self.zero) * self.unit)
        error = (inside.detach() / self.unit).round_().mul_(self.unit).sub_(inside.detach())
        return (inside + error).to(x.dtype).permute(0, 3, 1, 2)


class Graph(nn.Module):
    """Each building method takes tensor numbers and returns a new one. Tensor 0 is the input.

    Set `outputs` last. A tensor that a layer `adds` to is replaced and cannot be read afterwards.
    Output channels are a multiple of 8. Only the input and ReLU results can be padded.
    """

    def __init__(self, height: int, width: int, channels: int) -> None:
        super().__init__()
        self.shapes: list[Shape] = [(height, width, channels)]
        self.steps: list[Step] = []
        self.outputs: list[int] = []
        self.quantised = False
        self.layers = nn.ModuleDict()
        self.levels = nn.ModuleList([_Levels(channels)])

    def dense(
        self,
        source: int,
        channels: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        padding: int | None = None,
        relu: bool = True,
        adds: int | None = None,
    ) -> int:
        return self._convolve(Kind.DENSE, source, channels, kernel, stride, padding, adds, relu)

    def depthwise(
        self,
        source: int,
        kernel: int = 3,
        stride: int = 1,
        *,
        padding: int | None = None,
        relu: bool = True,
    ) -> int:
        channels = self.shapes[source][2]
        return self._convolve(Kind.DEPTHWISE, source, channels, kernel, stride, padding, None, relu)

    def enlarge(self, source: int, factor: int = 2) -> int:
        height, width, channels = self.shapes[source]
        shape = (height * factor, width * factor, channels)
        return self._append(
            Step(Kind.ENLARGE, source, shape, stride=factor, relu=self._relu(source))
        )

    def block(self, source: int, hidden: int, channels: int, stride: int = 1) -> int:
        """MobileNetV2's inverted residual (Sandler and others, 2018)."""
        inner = self.depthwise(self.dense(source, hidden), stride=stride)
        same = stride == 1 and channels == self.shapes[source][2]
        return self.dense(inner, channels, relu=False, adds=source if same else None)

    def _convolve(
        self,
        kind: Kind,
        source: int,
        channels: int,
        kernel: int,
        stride: int,
        padding: int | None,
        adds: int | None,
        relu: bool,
    ) -> int:
        padding = (kernel - 1) // 2 if padding is None else padding
        assert channels % 8 == 0 and (padding == 0 or source == 0 or self._relu(source))
        height, width = ((n + 2 * padding - kernel) // stride + 1 for n in self.shapes[source][:2])
        step = Step(kind, source, (height, width, channels), kernel, stride, padding, adds, relu)
        self.layers[str(len(self.shapes))] = Convolution(step, self.shapes[source])
        return self._append(step)

    def _append(self, step: Step) -> int:
        self.steps.append(step)
        self.shapes.append(step.shape)
        self.levels.append(_Levels(step.shape[2]))
        return len(self.steps)

    def _relu(self, tensor: int) -> bool:
        return tensor > 0 and self.steps[tensor - 1].relu

    def _levels(self, tensor: int) -> _Levels:
        levels = self.levels[tensor]
        assert isinstance(levels, _Levels)
        return levels

    def convolutions(self) -> dict[int, Convolution]:
        return {int(n): layer for n, layer in self.layers.items() if isinstance(layer, Convolution)}

    def multiply_adds(self) -> int:
        layers = self.convolutions().values()
        return sum(math.prod(layer.step.shape[:2]) * layer.weights.numel() for layer in layers)

    def tensors(self, activations: Tensor) -> list[Tensor]:
        """Every tensor, as N x C x H x W, from N x H x W x C bytes of 0 to 127."""
        device = activations.device.type
        kind = (
            torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        )
        tensors = [((activations.to(kind) - MIDDLE) * _INPUT_UNIT).permute(0, 3, 1, 2)]
        layers = self.convolutions()
        for number, step in enumerate(self.steps, 1):
            x, padding = tensors[step.source], step.padding
            if step.kind == Kind.ENLARGE:
                tensors.append(functional.interpolate(x, scale_factor=step.stride))
                continue
            if step.source == 0 and padding:
                x, padding = functional.pad(x, [padding] * 4, value=-MIDDLE * _INPUT_UNIT), 0
            weights: Tensor = layers[number].weights
            if self.quantised:
                units = self._levels(step.source).unit, self._levels(number).unit
                weights = layers[number].rounded_weights(*units)
            y = layers[number](
                x, weights, padding, None if step.adds is None else tensors[step.adds]
            )
            tensors.append(self.levels[number](y) if self.quantised else y)
        return tensors

    def forward(self, activations: Tensor) -> list[Tensor]:
        """The outputs, as N x H x W x C floats."""
        tensors = self.tensors(activations)
        return [tensors[output].permute(0, 2, 3, 1).float() for output in self.outputs]

    def fold(self) -> None:
        """Freezes the batch statistics. An Optimiser made before this is stale."""
        for layer in self.convolutions().values():
            layer.fold()

    @torch.no_grad()
    def quantise(self, activations: Tensor) -> None:
        """Folds, chooses each tensor's range from a few hundred inputs, and starts rounding."""
        self.fold()
        self.quantised = False
        lows = []
        units: list[Tensor] = []
        for number, tensor in enumerate(self.tensors(activations)):
            values = tensor.transpose(0, 1).flatten(1)
            outliers = 1 + values.shape[1] // 20000
            high = values.topk(outliers).values[:, -1]
            low = torch.zeros_like(high)
            if number in self.outputs and not self._relu(number):
                high = values.abs().flatten().topk(1 + values.numel() // 20000).values[-1] + low
                low = -high
            elif not self._relu(number):
                low = values.topk(outliers, largest=False).values[:, -1].clamp(max=0)
            unit = (high.clamp(min=0) - low) / HIGHEST
            if (layer := self.convolutions().get(number)) is not None:
                unit = torch.maximum(unit, layer.least_unit(units[layer.step.source]))
            lows.append(low)
            units.append(unit.clamp(min=float(unit.max()) / 16 + 1e-6))
        # A sum and its terms must count in the same unit.
        home = list(range(len(units)))
        for number, step in enumerate(self.steps, 1):
            shared = step.source if step.kind == Kind.ENLARGE else step.adds
            if shared is not None:
                assert home[shared] != 0 and number not in self.outputs
                home[number] = home[shared]
                units[home[number]] = torch.maximum(units[home[number]], units[number])
        for number, step in enumerate(self.steps, 1):
            levels = self._levels(number)
            levels.unit = units[home[number]].clone()
            levels.zero = (-lows[number] / units[number]).round()
            if step.kind == Kind.ENLARGE:
                levels.zero = self._levels(step.source).zero.clone()
            elif number in self.outputs and not step.relu:
                levels.zero.fill_(MIDDLE)
        self.quantised = True

    def output_unit(self, index: int) -> float:
        """An output without ReLU stands for (byte - 64) times this."""
        return float(self._levels(self.outputs[index]).unit[0])

    def _scales(self, number: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """A layer's input unit and zero, its output unit, and the zero that its bias must add."""
        step = self.steps[number - 1]
        source, result = self._levels(step.source), self._levels(number)
        already = 0 if step.adds is None else self._levels(step.adds).zero
        return source.unit, source.zero, result.unit, result.zero - already

    def export(self) -> bytes:
        """What layers::Network reads."""
        assert self.quantised
        filters = {n: layer.export(*self._scales(n)) for n, layer in self.convolutions().items()}
        ordered = [filters.get(number) for number in range(1, len(self.shapes))]
        return network_bytes(self.shapes[0], self.steps, ordered, self.outputs)

    def restore(self, data: bytes, output_units: list[float]) -> None:
        """Loads an export into a fresh graph of the same layers, or raises ValueError."""
        filters = read_filters(data, self.shapes[0], self.steps, self.outputs)
        self.fold()
        for number in range(1, len(self.shapes)):
            self._levels(number).zero.fill_(0 if self._relu(number) else MIDDLE)
        for number, unit in zip(self.outputs, output_units, strict=True):
            self._levels(number).unit.fill_(unit)
        for number, values in enumerate(filters, 1):
            if values is not None:
                self.convolutions()[number].restore(values, *self._scales(number))
        self.quantised = True

"""How the networks are trained: Muon on the dense layers, and AdamW on the rest."""

from typing import Any

import torch
from torch import Tensor, nn

from pmlt.training.layers.convolution import Convolution


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def autocast(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Elsewhere it would be slower than float32."""
    cuda = device.type == "cuda"
    native = torch.cuda.is_bf16_supported(False) if cuda else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


class Optimiser:
    def __init__(self, model: nn.Module, rate: float = 5e-3, decay: float = 0.05) -> None:
        layers = [m for m in model.modules() if isinstance(m, Convolution) and not m.depthwise]
        dense = {layer.weights: None for layer in layers}
        self._all = [p for p in model.parameters() if p.requires_grad]
        rest = [p for p in self._all if p not in dense]
        groups = [
            {"params": [p for p in rest if p.dim() > 1], "weight_decay": decay},
            {"params": [p for p in rest if p.dim() <= 1], "weight_decay": 0.0},
        ]
        self._rate = rate
        self._parts = [
            torch.optim.Muon(list(dense), rate, decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(groups, rate, (0.9, 0.99), fused=True),
        ]

    def step(self, loss: Tensor, progress: float) -> None:
        """`progress` runs from 0 to 1: the rate warms up, holds, then falls to nothing."""
        loss.backward()
        nn.utils.clip_grad_norm_(self._all, 2.0, error_if_nonfinite=True, foreach=True)
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = self._rate * min(0.05 + progress / 0.005, 1, (1 - progress) / 0.7)
            part.step()
            part.zero_grad()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)

"""The differentiable twin of the engine's matcher for local maps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pmlt.training.terminal.network import LOCAL

SIDE = 7  # probe positions along each axis, at map cells 2, 4 ... 14
SHIFTS = 3  # along each axis
STEPS = 3  # Neighbours' shifts differ by at most one cell.

_STATES = torch.cartesian_prod(torch.arange(SHIFTS), torch.arange(SHIFTS))
_MOVES = _STATES[None] - _STATES[:, None]
# [from][to]: which step it is, or one past the last if it is too long.
_STEP = ((_MOVES + 1) @ torch.tensor([STEPS, 1])).where(_MOVES.abs().amax(2) <= 1, STEPS**2)


def shorten(local: Tensor) -> Tensor:
    """Vectors just under unit length. A short one says that its patch tells little."""
    return local * (local.square().sum(-1, keepdim=True) + LOCAL).rsqrt()


def floored(evidence: Tensor) -> Tensor:
    """log(1 + e^x) as a parabola between two lines: the patch is the template's, or is covered."""
    return (evidence.clamp(-2, 2) + 2).square() / 8 + (evidence - 2).relu()


def _chains(emissions: Tensor, transitions: Tensor) -> tuple[Tensor, Tensor]:
    """Forward-backward along axis 2 of N x chains x length x states: log posteriors and total."""
    peak = emissions.detach().amax(-1, keepdim=True)
    chances = (emissions - peak).clamp(min=-30).exp().unbind(2)
    forward: list[Tensor] = []
    total = peak.sum((1, 2, 3))
    for chance in chances:
        alpha = chance * (forward[-1] @ transitions) if forward else chance
        scale = alpha.sum(-1, keepdim=True)
        forward.append(alpha / scale)
        total = total + scale.log().sum((1, 2))
    backward = [torch.ones_like(chances[0])]
    for chance in chances[:0:-1]:
        beta = (backward[-1] * chance) @ transitions.T
        backward.append(beta / beta.sum(-1, keepdim=True))
    joint = torch.stack(forward, 2) * torch.stack(backward[::-1], 2)
    return (joint + 1e-30).log().log_softmax(-1), total


class Matcher(nn.Module):
    """Scores are in nats for each position."""

    def __init__(self) -> None:
        super().__init__()
        self.log_gains = nn.Parameter(torch.full((SIDE * SIDE,), 1.8))
        self.offsets = nn.Parameter(torch.full((SIDE * SIDE,), -0.5))
        self.log_shifts = nn.Parameter(torch.zeros(SHIFTS * SHIFTS))
        reach = torch.arange(STEPS) - 1.0
        springs = -(reach[:, None] ** 2 + reach**2).flatten()
        self.log_steps = nn.Parameter(springs.repeat(2))  # horizontal, then vertical

    def steps(self) -> Tensor:
        return self.log_steps.view(2, -1).clamp(min=-10).log_softmax(1)

    def evidence(self, dots: Tensor) -> Tensor:
        """Positions are on the last axis but one."""
        return floored(dots * self.log_gains.exp()[:, None] + self.offsets[:, None])

    def rigid(self, probes: Tensor, references: Tensor) -> Tensor:
        """Every probe map against every reference map, with no shifts."""
        a, b = (maps[:, 2::2, 2::2].flatten(1, 2).transpose(0, 1) for maps in (probes, references))
        dots = (a @ b.transpose(1, 2)).flatten(1)
        return self.evidence(dots).mean(0).view(len(probes), len(references))

    def elastic(self, probes: Tensor, references: Tensor) -> Tensor:
        """N x K probe maps, each row against one of N reference maps, through the turbo passes."""
        cells = references[:, 1:, 1:].unfold(1, SHIFTS, 2).unfold(2, SHIFTS, 2).flatten(4)
        dots = torch.einsum("nkyxc,nyxcs->nkyxs", probes[:, :, 2::2, 2::2], cells)
        emissions = self.evidence(dots.flatten(0, 1).flatten(1, 2)) + self.log_shifts.log_softmax(0)
        rows = emissions.unflatten(1, (SIDE, SIDE))
        horizontal, vertical = functional.pad(self.steps().exp(), (0, 1))[:, _STEP]
        prior, _ = _chains(rows, horizontal)
        prior, by_columns = _chains((rows + prior).transpose(1, 2), vertical)
        _, by_rows = _chains(rows + prior.transpose(1, 2), horizontal)
        return ((by_rows + by_columns) / (2 * SIDE * SIDE)).view(probes.shape[:2])


def unit(codes: Tensor) -> Tensor:
    return functional.normalize(codes, dim=-1)

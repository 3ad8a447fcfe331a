"""The network and matcher together, and what they are trained to do."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pmlt.training.terminal import network
from pmlt.training.terminal.matcher import SIDE, Matcher, shorten, unit

# The share of its trained scale that the map keeps in the exported score. Twins resemble each other
# patch by patch far more than two real photographs do.
MAP_SHARE = 0.075

_RIVALS = 3  # the most alike strangers, which go through the turbo passes with each owner
_SHARPNESS = 20.0  # logits for each unit of cosine
_MARGIN = 0.2
_PAIR_WEIGHT = 0.025


def _contrast(scores: Tensor, owner: Tensor) -> Tensor:
    """For each row, how badly the owner's column fails to stand out."""
    margins = functional.one_hot(owner, scores.shape[1]) * _MARGIN
    return functional.cross_entropy((scores - margins) * _SHARPNESS, owner, reduction="none")


class Student(nn.Module):
    """`people` is the number of labelled people to classify, or 0 to follow a teacher alone."""

    to_teacher: Tensor

    def __init__(self, people: int = 0) -> None:
        super().__init__()
        self.graph = network.build()
        self.matcher = Matcher()
        # These serve the training and are not exported.
        self.log_map_scale = nn.Parameter(torch.tensor(-1.0))
        self.map_code = nn.Linear(SIDE * SIDE * network.LOCAL, network.CODE, bias=False)
        self.centres = nn.Parameter(torch.randn(people, network.CODE) * 0.1)
        # An affine map from the code to the teacher's directions.
        self.register_buffer(
            "to_teacher", torch.eye(network.CODE + 1, network.CODE), persistent=False
        )

    @property
    def device(self) -> torch.device:
        return self.log_map_scale.device

    def identity_loss(self, codes: Tensor, maps: Tensor, targets: Tensor) -> Tensor:
        """Both outputs should tell what the teacher says of the clean picture, and the maps should
        find the same strangers alike as the teacher does."""
        from_code = codes @ self.to_teacher[:-1] + self.to_teacher[-1]
        from_map = self.map_code(maps[:, 2::2, 2::2].flatten(1))
        errors = [1 - (unit(guess) * targets).sum(1).mean() for guess in (from_code, from_map)]
        strangers = ~torch.eye(len(codes) // 2, dtype=torch.bool, device=self.device)
        tables = self.matcher.rigid(maps[::2], maps[1::2]), targets[::2] @ targets[1::2].T
        agreement = torch.corrcoef(torch.stack([table[strangers] for table in tables]))[0, 1]
        return errors[0] + 0.05 * errors[1] + 0.15 * (1 - agreement)

    def label_loss(self, codes: Tensor, people: Tensor) -> Tensor:
        """CosFace (Wang and others, 2018)."""
        return 0.05 * _contrast(unit(codes) @ unit(self.centres).T, people).mean()

    def pair_loss(
        self, codes: Tensor, maps: Tensor, people: Tensor, worth: Tensor, elastic: bool
    ) -> Tensor:
        """Twins lie side by side. Each should score above strangers: by code, by map and fused."""
        owner = torch.arange(len(people), device=people.device)
        related = (people[:, None] == people) & (owner[:, None] != owner)
        by_code = (unit(codes[::2]) @ unit(codes[1::2]).T).masked_fill(related, -9)
        scale = self.log_map_scale.exp()
        by_map = (self.matcher.rigid(maps[::2], maps[1::2]) * scale).masked_fill(related, -9)
        fused = (by_code.detach() + by_map) / 2
        loss = _contrast(by_code, owner) + _contrast(by_map, owner) + _contrast(fused, owner)
        if elastic:
            rivals = fused.detach().fill_diagonal_(9).T.topk(1 + _RIVALS).indices
            by_map = self.matcher.elastic(maps[::2][rivals], maps[1::2]) * scale
            fused = (by_code.detach().T.gather(1, rivals) + by_map) / 2
            loss = loss + _contrast(by_map, owner * 0) + _contrast(fused, owner * 0)
        return _PAIR_WEIGHT * (loss * worth).mean()

    @staticmethod
    def split(outputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The graph's outputs as codes and local maps."""
        return outputs[0].flatten(1), shorten(outputs[1])

"""Wang et al. 2021, Mixup for Node and Graph Classification, on the graphs' vectors as in Gui et al. 2022."""

from dataclasses import dataclass

import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch_geometric.data import Batch

from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import Settings, setting
from .erm import ERM


@dataclass(frozen=True)
class MixupSettings(Settings):
    """Mixup's settings.

    Args:
        concentration: a, where each batch's share λ is drawn from Beta(a, a).
    """

    concentration: PositiveFloat = setting(1.0, grid=(0.4, 1, 2))


@register("mixup", "Mixup", version=1)
class Mixup(ERM):
    """A blend of two graphs' vectors must predict the same blend of their labels."""

    settings: MixupSettings

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        a = out.logits.new_tensor(self.settings.concentration)
        share = torch.distributions.Beta(a, a, validate_args=False).sample()
        partners = torch.randperm(len(batch.y), device=a.device)
        return {"risk": self.mixed_risk(out.embedding, batch.y, share, partners)}

    def mixed_risk(self, h: Tensor, y: Tensor, share: Tensor, partners: Tensor) -> Tensor:
        """λ·loss(y_i) + (1 − λ)·loss(y_π(i)) of λ·h_i + (1 − λ)·h_π(i): [graphs, width], labels, [], [graphs] -> []."""
        logits = self.head(share * h + (1 - share) * h[partners])
        return share * self.task.loss(logits, y) + (1 - share) * self.task.loss(logits, y[partners])

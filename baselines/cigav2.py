"""The second objective of Chen et al. 2022.

Paper: https://arxiv.org/abs/2202.05441
"""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import NonNegativeFloat
from torch import Tensor
from torch_geometric.data import Batch

from ..datasets import Problem
from .ciga import CIGA, CIGASettings
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import setting


@dataclass(frozen=True)
class CIGAv2Settings(CIGASettings):
    """CIGAv2's settings.

    Args:
        beta: the weight of the loss on the rest of the graph.
    """

    preset_grids: ClassVar = CIGASettings.preset_grids | {
        "image": dict.fromkeys(("alpha", "beta"), (1, 2, 4, 8, 16, 32))
    }

    beta: NonNegativeFloat = setting(1.0, grid=(0.5, 1, 2))


def hinge(spurious: Tensor, causal: Tensor) -> Tensor:
    """The mean loss from G_s over the graphs where it exceeds the loss from G_c, or 0: [graphs], [graphs] -> []."""
    worse = spurious > causal
    return (spurious * worse).sum() / worse.sum().clamp(min=1)


@register("cigav2", "CIGAv2", version=1)
class CIGAv2(CIGA):
    """CIGA v1, and the rest of the graph should predict the label too, but no better."""

    settings: CIGAv2Settings

    def __init__(self, settings: CIGAv2Settings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.spurious_head = self.new_head()

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        spurious = self.task.losses(self.spurious_head(self.encode_rest(batch, out)), batch.y)
        term = hinge(spurious, self.task.losses(out.logits, batch.y))
        return super().loss(out, batch, progress) | {"hinge": self.settings.beta * term}

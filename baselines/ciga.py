"""Chen et al. 2022, Learning Causally Invariant Representations for Out-of-Distribution Generalization on Graphs.

Paper: https://arxiv.org/abs/2202.05441
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat
from torch import Tensor
from torch_geometric.data import Batch

from ..datasets import Classification, Regression, Task
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import setting
from .core.top_r import TopR, TopRSettings


@dataclass(frozen=True)
class CIGASettings(TopRSettings):
    """CIGA's settings.

    Args:
        alpha: the weight of the contrastive loss.
    """

    preset_grids: ClassVar = {"image": {"alpha": (1, 2, 4, 8, 16, 32)}, "text": {"alpha": (1, 2, 4, 6, 8)}}

    alpha: NonNegativeFloat = setting(0.5, grid=(0.5, 1, 2, 4, 8, 16, 32))


def contrast(v: Tensor, positives: Tensor, candidates: Tensor) -> Tensor:
    """−mean_i mean_{p∈P(i)} log[exp(v_i·v_p) / Σ_{a∈A(i)} exp(v_i·v_a)], on v scaled to unit length.

    v [graphs, width]; P and A are boolean [graphs, graphs]. Anchors without positives are skipped.
    """
    v = F.normalize(v, dim=1)
    similarity = v @ v.T
    counts = positives.sum(1, keepdim=True)
    weights = positives / (counts.clamp(min=1) * (counts > 0).sum().clamp(min=1))
    denominator = (similarity.exp() * candidates).sum(1, keepdim=True) + (counts == 0)
    return (weights * (denominator.log() - similarity)).sum()


def same(labels: Tensor) -> Tensor:
    """Which pairs of different graphs share a label: [graphs] -> [graphs, graphs]."""
    return (labels.unsqueeze(0) == labels.unsqueeze(1)) & others(labels)


def others(labels: Tensor) -> Tensor:
    """Which pairs are two different graphs: [graphs, …] -> boolean [graphs, graphs]."""
    return ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)


@register("ciga", "CIGA", version=1)
class CIGA(TopR):
    """CIGA v1: subgraphs of one class are drawn together by a contrastive loss."""

    settings: CIGASettings

    @classmethod
    def departure(cls, task: Task) -> str | None:
        if isinstance(task, Classification):
            return None
        alike = "nearly equal" if isinstance(task, Regression) else "equal wherever both have one"
        return f"CIGA and SuGAr were made for classes; as our departure, they pair graphs whose labels are {alike}"

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        candidates = others(batch.y)
        positives = self.task.alike(batch.y) & candidates
        return {
            "risk": self.task.loss(out.logits, batch.y),
            "contrast": self.settings.alpha * contrast(out.embedding, positives, candidates),
        }

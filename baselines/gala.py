"""Chen et al. 2023, Does Invariant Graph Learning via Environment Augmentation Learn Invariance?

Paper: https://arxiv.org/abs/2310.19035
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torch_geometric.data import Batch

from ..datasets import GraphSet
from .ciga import contrast, others, same
from .core.method import Fit, Losses, Output, Progress
from .core.registry import register
from .core.settings import setting
from .core.top_r import TopR, TopRSettings
from .erm import ERM
from .nn import NormalisedScorer


@dataclass(frozen=True)
class GALASettings(TopRSettings):
    """GALA's settings.

    Args:
        alpha: the weight of the contrastive loss.
        clusters: how many groups the assistant's vectors are clustered into.
        upsample: how often the assistant's mistakes are repeated, or 0 to derive that from their share.
        assistant_epochs: how long the assistant trains, in a run of 40 epochs.
        warmup_epochs: the epochs before the contrastive loss starts.
    """

    presets: ClassVar = {"motif": {"ratio": 1.0, "warmup_epochs": 10}, "molecule": {"ratio": 1.0}}

    alpha: NonNegativeFloat = setting(1.0, grid=(0.5, 1, 2, 4, 8, 16, 32, 64, 128))
    clusters: Annotated[int, Field(ge=2)] = setting(3, grid=(2, 3, 4, 5, 10))
    upsample: NonNegativeInt = setting(0, grid=(1, 2, 3, 4, 5))  # 0 is min(⌊right/wrong⌋, 2), at least 1
    assistant_epochs: PositiveInt = 20
    warmup_epochs: NonNegativeInt = 0


def cross_group_contrast(v: Tensor, y: Tensor, group: Tensor) -> Tensor:
    """CIGA's loss with positives of the same label in another group, and negatives of another label in the same."""
    same_label, same_group = same(y), same(group)
    positives = same_label & ~same_group
    positives = torch.where(positives.any(), positives, same_label)
    return contrast(v, positives, positives | (others(y) & ~same_label & same_group))


def cosine_clusters(h: Tensor, clusters: int) -> Tensor:
    """k-means on the unit vectors: [graphs, width] -> [graphs]."""
    from sklearn.cluster import KMeans

    search = KMeans(min(clusters, len(h)), n_init=10, random_state=int(torch.randint(2**31, (), device="cpu")))
    with threadpool_limits(1):  # threads would sum in an order that varies from run to run
        return torch.from_numpy(search.fit_predict(F.normalize(h, dim=1).cpu().numpy())).long().to(h.device)


@register("gala", "GALA", version=1)
class GALA(TopR):
    """CIGA v1, contrasting across the groups that an ERM assistant finds."""

    settings: GALASettings
    needs_classes = True

    def new_scorer(self) -> nn.Module:
        """GSAT's scorer, as in the authors' code."""
        return NormalisedScorer(self.settings.width, self.settings.dropout)

    def prepare(self, train: GraphSet, fit: Fit) -> GraphSet:
        assistant = ERM(self.settings, self.problem)
        fit(assistant, self.settings.scaled(self.settings.assistant_epochs))
        out = assistant.apply_to(train)
        wrong = (out.logits.argmax(1) != train.y).cpu().numpy()
        copies = self.settings.upsample or np.clip((~wrong).sum() // max(wrong.sum(), 1), 1, 2)
        grouped = train.with_fields(group=cosine_clusters(out.embedding, self.settings.clusters))
        return grouped.select(np.arange(len(train)).repeat(np.where(wrong, copies, 1)))

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        losses = super().loss(out, batch, progress)
        if progress.epoch >= self.settings.scaled(self.settings.warmup_epochs):
            losses["contrast"] = self.settings.alpha * cross_group_contrast(out.embedding, batch.y, batch.group)
        return losses

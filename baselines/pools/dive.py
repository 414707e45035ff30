"""Sun et al. 2024, DIVE: Subgraph Disagreement for Graph Out-of-Distribution Generalization.

Paper: https://arxiv.org/abs/2408.04400
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch_geometric.data import Batch

from ...datasets import Problem
from ..core.method import Losses, Method, Output, SubgraphMethod
from ..core.registry import register
from ..core.settings import Settings, setting
from ..nn import MLP, Encoder, Linear, both_ways, edge_noise, hard_mask
from .pool import JointStep, Pool, PoolSettings

TEMPERATURE = 1.0
GUARD = 1e-8


@dataclass(frozen=True)
class DIVESettings(PoolSettings):
    """DIVE's settings.

    Args:
        members: how many models disagree. That is part of the method, so a profile does not set it.
        overlap_weight: the weight of the overlap of their masks.
    """

    beyond_budget: ClassVar = ("members",)

    members: PositiveInt = setting(3, grid=(2, 3, 4))
    overlap_weight: NonNegativeFloat = 0.5


def overlap(masks: Tensor) -> Tensor:
    """The mean over pairs of Σ M_i·M_j / Σ (M_i + M_j − M_i·M_j): [members, edges] -> []."""
    shared, sizes = masks @ masks.T, masks.sum(1, keepdim=True)
    pairs = len(masks) * (len(masks) - 1) / 2
    return (shared / (sizes + sizes.T - shared + GUARD)).triu(1).sum() / pairs


class MaskedClassifier(SubgraphMethod):
    """One GNN draws a mask of edges, and a second classifies through it. Outside training the mask is its mean."""

    def __init__(self, settings: Settings, problem: Problem) -> None:
        super().__init__(settings, problem)
        width = settings.width
        self.masker, self.scorer = Encoder(self.backbone), MLP(2 * width, width, 1)
        self.bond = Linear(problem.edge_features, width) if problem.edge_features else None
        self.classifier, self.head = Encoder(self.backbone), MLP(width, width, self.task.outputs)

    def embed(self, batch: Batch) -> Tensor:
        return self.masker(batch)

    def score_edges(self, batch: Batch, nodes: Tensor) -> Tensor:
        bond = self.bond(batch.edge_attr) if self.bond else 0
        scores = self.scorer(torch.cat([nodes.index_select(0, end) + bond for end in batch.edge_index], 1)).squeeze(1)
        return both_ways(batch, scores) if self.problem.undirected else scores

    def classify(self, batch: Batch, nodes: Tensor, scores: Tensor) -> Output:
        mask = scores.sigmoid()
        if self.training:
            mask = hard_mask(scores, edge_noise(batch, self.problem.undirected), TEMPERATURE)
        embedding = self.classifier.pooled(batch, mask)
        return Output(self.head(embedding), embedding, scores)


@register("dive", "DIVE", version=1)
class DIVE(Pool):
    """A few models are penalised for keeping the same edges, and the one that validates best predicts."""

    settings: DIVESettings
    member = MaskedClassifier
    readout = "best"

    def initialise(self, members: Sequence[Method]) -> None:
        if not self.settings.shared_epochs:
            for member in members[1:]:
                member.load_state_dict(self.member(self.member_settings, self.problem).state_dict())

    def loss(self, step: JointStep) -> Losses:
        """The members' losses are summed where the paper takes their mean, so this term is multiplied likewise."""
        members = len(step.scores)
        if members == 1:
            return {}
        return {"overlap": members * self.settings.overlap_weight * overlap(step.scores.sigmoid())}

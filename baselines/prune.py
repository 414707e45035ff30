"""Yao et al. 2025, PrunE: pruning spurious subgraphs. The losses are those of the authors' code."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Losses, Output, Progress, SubgraphMethod
from .core.registry import register
from .core.settings import Settings, Share, setting
from .nn import MLP, Encoder, Linear, edge_noise, hard_mask

TEMPERATURE = 0.2


@dataclass(frozen=True)
class PrunESettings(Settings):
    """PrunE's settings.

    Args:
        kept_edges: η, the share of the edges that should stay.
        low_edges: K, the share of the edges with the least probabilities, which are pushed down.
        size_weight: the weight of the loss on the share that stays.
        low_weight: the weight of the loss on the least probable edges.
        warmup_epochs: the epochs of plain ERM that come first and cannot be selected, in a run of 40.
    """

    presets: ClassVar = {"motif": {"kept_edges": 0.85, "low_edges": 0.9}}

    kept_edges: Share = setting(0.75, grid=(0.5, 0.75, 0.85))
    low_edges: Share = setting(0.5, grid=(0.5, 0.7, 0.9))
    size_weight: NonNegativeFloat = setting(10.0, grid=(10, 40))
    low_weight: NonNegativeFloat = setting(0.001, grid=(0.001, 0.01, 0.1))
    warmup_epochs: NonNegativeInt = 4


def size_loss(mask: Tensor, target: float) -> Tensor:
    """With k the share of edges kept, 4·(k − η) above η and η − k below: [edges] -> []."""
    excess = mask.sum() / max(len(mask), 1) - target
    return torch.maximum(4 * excess, -excess)


def low_loss(p: Tensor, share: float) -> Tensor:
    """½·Σ |p − 1/N| over the N least probabilities, this share of all: [edges] -> []."""
    count = int(share * len(p))
    return (p.topk(count, largest=False, sorted=False).values - 1 / max(count, 1)).abs().sum() / 2


@register("prune", "PrunE", version=1)
class PrunE(SubgraphMethod):
    """A selector cuts the few edges that seem least useful, where others seek the few that matter."""

    settings: PrunESettings

    def __init__(self, settings: PrunESettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        width = settings.width
        self.selector, self.scorer = Encoder(replace(self.backbone, depth=2)), MLP(width, width, 1)
        self.classifier = Encoder(self.backbone)
        self.hidden, self.head = Linear(width, width), MLP(width, width, self.task.outputs)

    def embed(self, batch: Batch) -> Tensor:
        return self.selector(batch)

    def score_edges(self, batch: Batch, nodes: Tensor) -> Tensor:
        source, target = batch.edge_index
        return self.scorer(nodes.index_select(0, source) + nodes.index_select(0, target)).squeeze(1)

    def classify(self, batch: Batch, nodes: Tensor, scores: Tensor) -> Output:
        """Outside training the mask is the draw's mean. The authors' code draws there too."""
        mask = scores.sigmoid()
        if self.training:
            mask = hard_mask(scores, edge_noise(batch, self.problem.undirected), TEMPERATURE)
        embedding = self.classifier.pooled(batch, mask)
        return Output(self._logits(embedding), embedding, scores, {"mask": mask})

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        if not self.is_selectable(progress.epoch):
            return {"risk": self.task.loss(self._logits(self.classifier.pooled(batch)), batch.y)}
        assert out.edge_scores is not None
        settings = self.settings
        return {
            "risk": self.task.loss(out.logits, batch.y),
            "size": settings.size_weight * size_loss(out.extra["mask"], settings.kept_edges),
            "low": settings.low_weight * low_loss(out.edge_scores.sigmoid(), settings.low_edges),
        }

    def is_selectable(self, epoch: int) -> bool:
        return epoch >= self.settings.scaled(self.settings.warmup_epochs)

    def _logits(self, embedding: Tensor) -> Tensor:
        return self.head(self.hidden(embedding).relu())

"""Sui et al. 2022, Causal Attention for Interpretable and Generalizable Graph Classification.

Paper: https://arxiv.org/abs/2112.15089
"""

import math
from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Losses, Output, Progress, SubgraphMethod
from .core.registry import register
from .core.settings import Settings, setting
from .nn import LAYERS, Backbone, BatchNorm, Encoder, Linear, Neighbourhood, pool, shuffled


@dataclass(frozen=True)
class CALSettings(Settings):
    """CAL's settings.

    Args:
        trivial_weight: the weight of the term that makes the trivial part predict no class.
        mixed_weight: the weight of the loss on causal parts joined to other graphs' trivial parts.
    """

    trivial_weight: NonNegativeFloat = setting(0.5, grid=(0.1, 0.5, 1))
    mixed_weight: NonNegativeFloat = setting(0.5, grid=(0.1, 0.5, 1))


def uniform_divergence(logits: Tensor) -> Tensor:
    """KL(uniform ‖ softmax z), averaged over graphs: [graphs, classes] -> []."""
    return -logits.log_softmax(1).mean() - math.log(logits.size(1))


class Branch(nn.Module):
    """BatchNorm, one edge-weighted layer, ReLU and pooling: [nodes, d] -> [graphs, d]."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.norm, self.pooling = BatchNorm(backbone.width), backbone.pooling
        self.layer = LAYERS[backbone.layer](backbone.width, backbone.edge_features)

    def forward(self, batch: Batch, h: Tensor, edge_weight: Tensor) -> Tensor:
        h = self.layer(self.norm(h), Neighbourhood(batch, edge_weight, h)).relu()
        return pool(h, batch.batch, batch.num_graphs, self.pooling)


def _head(width: int, outputs: int) -> nn.Module:
    return nn.Sequential(BatchNorm(width), Linear(width, width), nn.ReLU(), BatchNorm(width), Linear(width, outputs))


@register("cal", "CAL", version=1)
class CAL(SubgraphMethod):
    """Attention splits nodes and edges into a causal share, which predicts, and a trivial one, which should not."""

    settings: CALSettings
    needs_classes = True

    def __init__(self, settings: CALSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        width = settings.width
        self.encoder = Encoder(self.backbone)
        self.node_attention, self.edge_attention = Linear(width, 2), Linear(2 * width, 2)
        self.causal, self.trivial = Branch(self.backbone), Branch(self.backbone)
        self.head, self.trivial_head, self.mixed_head = (_head(width, self.task.outputs) for _ in range(3))

    def embed(self, batch: Batch) -> Tensor:
        return self.encoder(batch)

    def score_edges(self, batch: Batch, nodes: Tensor) -> Tensor:
        ends = torch.cat([nodes.index_select(0, end) for end in batch.edge_index], 1)
        return _log_odds(self.edge_attention(ends))

    def classify(self, batch: Batch, nodes: Tensor, scores: Tensor) -> Output:
        node_share, edge_share = _log_odds(self.node_attention(nodes)).sigmoid().unsqueeze(1), scores.sigmoid()
        causal = self.causal(batch, node_share * nodes, edge_share)
        out = Output(self.head(causal), causal, scores)
        if self.training:
            trivial = self.trivial(batch, (1 - node_share) * nodes, 1 - edge_share)
            out.extra["trivial_logits"] = self.trivial_head(trivial)
            out.extra["mixed_logits"] = self.mixed_head(causal + shuffled(trivial))
        return out

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        return {
            "risk": self.task.loss(out.logits, batch.y),
            "trivial": self.settings.trivial_weight * uniform_divergence(out.extra["trivial_logits"]),
            "mixed": self.settings.mixed_weight * self.task.loss(out.extra["mixed_logits"], batch.y),
        }


def _log_odds(logits: Tensor) -> Tensor:
    """The score whose sigmoid is the first share of a two-way softmax: [rows, 2] -> [rows]."""
    return logits[:, 0] - logits[:, 1]

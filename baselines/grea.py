"""Liu et al. 2022, Graph Rationalization with Environment-based Augmentations.

Paper: https://arxiv.org/abs/2206.02886
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Losses, Method, Output, Progress
from .core.registry import register
from .core.settings import Probability, Settings, setting
from .nn import MLP, Encoder, Graphs, batch_norms, momentum, pool

CYCLE = 4  # one epoch for the separator, then three for the predictor
HEAD_DROPOUT = 0.5


@dataclass(frozen=True)
class GREASettings(Settings):
    """GREA's settings.

    Args:
        gamma: the share of each graph that the rationale should have.
    """

    gamma: Probability = setting(0.4, grid=(0.2, 0.4, 0.6, 0.8))


def size_penalty(gates: Tensor, graphs: Graphs, gamma: float) -> Tensor:
    """mean_i |mean_v m_v − γ|: [nodes, 1] -> []."""
    return (pool(gates, graphs.batch, graphs.num_graphs, "mean") - gamma).abs().mean()


@register("grea", "GREA", version=1)
class GREA(Method):
    """Gated nodes form a rationale, which must predict the label beside any graph's environment."""

    settings: GREASettings

    def __init__(self, settings: GREASettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        width = settings.width
        self.separator = Encoder(replace(self.backbone, depth=2))
        self.gate = MLP(width, 2 * width, 1, norm=True, dropout=HEAD_DROPOUT)
        self.encoder = Encoder(self.backbone)
        self.head = MLP(width, 2 * width, self.task.outputs, norm=True, dropout=HEAD_DROPOUT)

    def forward(self, batch: Batch) -> Output:
        gates, nodes = self.gate(self.separator(batch)).sigmoid(), self.encoder(batch)
        rationale, environment = (self.encoder.pool(share * nodes, batch) for share in (gates, 1 - gates))
        return Output(self.head(rationale), rationale, extra={"gates": gates, "environment": environment})

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        pairs = out.embedding.unsqueeze(0) + out.extra["environment"].unsqueeze(1)
        # Inference sees rationales alone, so the pairs are kept out of the head's running statistics.
        with momentum(batch_norms(self.head), 0.0):
            replaced = self.head(pairs.flatten(0, 1))
        return {
            "risk": self.task.loss(out.logits, batch.y),
            "replacement": self.task.loss(replaced, torch.cat([batch.y] * len(batch.y))),
            "size": size_penalty(out.extra["gates"], batch, self.settings.gamma),
        }

    def frozen(self, epoch: int) -> Iterable[nn.Parameter]:
        resting = (self.encoder, self.head) if epoch % CYCLE == 0 else (self.separator, self.gate)
        return [parameter for module in resting for parameter in module.parameters()]

"""Li et al. 2022, Learning Invariant Graph Representations for Out-of-Distribution Generalization.

Paper: https://openreview.net/forum?id=acKK8MQe2xc
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch_geometric.data import Batch

from .core.environments import Environments
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import setting
from .core.top_r import TopR, TopRSettings
from .nn import Graphs, reference_kernels

LLOYD_STEPS = 10
GUARD = 1e-9


@dataclass(frozen=True)
class GILSettings(TopRSettings):
    """GIL's settings.

    Args:
        clusters: how many environments each batch is clustered into.
        penalty: the weight of the variance of the environments' gradients.
    """

    clusters: Annotated[int, Field(ge=2)] = setting(3, grid=(2, 3, 4))
    penalty: NonNegativeFloat = setting(1e-3, grid=(1e-5, 1e-3, 0.1))


class DotScorer(nn.Module):
    """s_uv = h_u·h_v/√d: [nodes, d] -> [edges]."""

    def forward(self, graphs: Graphs, h: Tensor) -> Tensor:
        source, target = graphs.edge_index
        return (h.index_select(0, source) * h.index_select(0, target)).sum(1) * h.size(1) ** -0.5


def k_means(points: Tensor, clusters: int) -> Tensor:
    """Lloyd's algorithm from the first points, which in a shuffled batch are random ones: [points, d] -> [points]."""
    centres = points[:clusters]
    numbers = torch.arange(len(centres), device=points.device).unsqueeze(1)
    for _ in range(LLOYD_STEPS):
        nearest = (points.unsqueeze(1) - centres).square().sum(2).argmin(1)
        membership = (nearest == numbers).to(points.dtype)
        sizes = membership.sum(1, keepdim=True)
        centres = torch.where(sizes > 0, membership @ points / sizes, centres)
    return nearest


def contrasts(w: Tensor) -> Tensor:
    """Helmert's rows c_k, for which Σ_k (c_k·x)² is the variance of x under the weights w: [E] -> [E − 1, E]."""
    count, before = len(w), w.cumsum(0)[:-1].unsqueeze(1)
    mean_before = w.expand(count - 1, count).tril() / before.clamp(min=GUARD)
    scale = (w[1:].unsqueeze(1) * before / (w[1:].unsqueeze(1) + before).clamp(min=GUARD)).sqrt()
    return scale * (torch.eye(count, dtype=w.dtype, device=w.device)[1:] - mean_before)


def gradient_variance(risks: Tensor, parameters: Sequence[Tensor], environments: Environments) -> Tensor:
    """mean_e ‖g_e − mean g‖² with g_e = ∇R_e, kept differentiable: [environments] -> [].

    It is taken as Σ_k ‖∇(c_k·R)‖², which needs one backward pass fewer than there are environments.
    """
    rows = contrasts(environments.weights.to(risks.dtype))
    gradients = [each for row in rows for each in torch.autograd.grad(risks, parameters, row, create_graph=True)]
    return torch.cat([gradient.flatten() for gradient in gradients]).square().sum()


@register("gil", "GIL", version=1)
class GIL(TopR):
    """The classifier's gradients should agree across environments, found by clustering the remainders."""

    settings: GILSettings

    def new_scorer(self) -> nn.Module:
        """The scaled dot product of an edge's two embeddings."""
        return DotScorer()

    def classify(self, batch: Graphs, nodes: Tensor, scores: Tensor) -> Output:
        with reference_kernels(self.training):  # the penalty takes second derivatives of the classifier
            return super().classify(batch, nodes, scores)

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        with torch.no_grad():
            clusters = k_means(self.encode_rest(batch, out), self.settings.clusters)
        environments = Environments(clusters, self.settings.clusters, least=1)
        risks = environments.means(self.task.losses(out.logits, batch.y))
        penalty = gradient_variance(risks, [*self.classifier.parameters(), *self.head.parameters()], environments)
        return {"risk": environments.average(risks), "gradient_variance": self.settings.penalty * penalty}

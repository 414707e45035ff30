"""Ahuja et al. 2021, Invariance Principle Meets Information Bottleneck for Out-of-Distribution Generalization.

Paper: https://arxiv.org/abs/2106.06607
"""

from dataclasses import dataclass

from pydantic import NonNegativeFloat
from torch import Tensor
from torch_geometric.data import Batch

from .core.environments import Environments
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import setting
from .irm import IRM, IRMSettings


@dataclass(frozen=True)
class IBIRMSettings(IRMSettings):
    """IB-IRM's settings, beside IRM's.

    Args:
        bottleneck: the weight of the embeddings' variance.
    """

    bottleneck: NonNegativeFloat = setting(1.0, grid=(0.01, 0.1, 1))


def bottleneck_penalty(h: Tensor, environments: Environments) -> Tensor:
    """mean_e mean_k Var_{i∈e}(h_ik), with the unbiased variance: [graphs, width] -> []."""
    squares = (h - environments.means(h)[environments.env]).square().mean(1)
    sizes = environments.sizes
    return environments.average(environments.means(squares) * sizes / (sizes - 1).clamp(min=1))


@register("ibirm", "IB-IRM", version=1)
class IBIRM(IRM):
    """IRM, and a penalty on the variance of the graph vectors."""

    settings: IBIRMSettings

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        penalty = bottleneck_penalty(out.embedding, Environments(batch.env, self.problem.environments))
        weight = self.settings.bottleneck if self.warm(progress) else 0.0
        return super().loss(out, batch, progress) | {"bottleneck": weight * penalty}

"""Liu et al. 2025, Subgraph Aggregation for Out-of-Distribution Generalization on Graphs.

Paper: https://arxiv.org/abs/2410.22228
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from ...datasets import GraphSet
from ..ciga import CIGA
from ..core.method import Losses, Method
from ..core.registry import register, register_row
from ..core.settings import Share, setting
from .pool import JointStep, Pool, PoolSettings
from .sampler import sample_edges

STARTING_NOISE = 0.01


@dataclass(frozen=True)
class SuGArSettings(PoolSettings):
    """SuGAr's settings. Its members also have CIGA's.

    Args:
        beta: the weight of the diversity loss.
        rho: the share of each graph's edges that a member trains on.
        sampler: whether a member drops the same positions from all graphs of one size, its own from each, or none.
    """

    beta: NonNegativeFloat = setting(1.0, grid=(0.01, 0.1, 1, 2, 4, 8))
    rho: Share = setting(0.95, grid=(0.85, 0.9, 0.95))
    sampler: Literal["shared", "independent", "none"] = "shared"


def unit_range(scores: Tensor, kept: Tensor) -> Tensor:
    """Each member's scores scaled to [0, 1] over the edges that it has, and 0 elsewhere: [members, edges]."""
    low = scores.masked_fill(~kept, torch.inf).min(1, keepdim=True).values
    high = scores.masked_fill(~kept, -torch.inf).max(1, keepdim=True).values
    return (scores - low) * (high - low + 1e-6).reciprocal() * kept


def similarity(w: Tensor, graphs: int) -> Tensor:
    """Σ_i Σ_{j≠i} δ_ij with δ_ij = 0.32·(w_i·w_j)/B (Eq. 3): [members, edges] -> [].

    The paper gives no scale. This is the released code's 0.01 at its batch of 32, and keeps β's meaning at others.
    """
    return 0.32 / graphs * (w.sum(0).square().sum() - w.square().sum())


@register("sugar", "SuGAr", version=1)
class SuGAr(Pool):
    """CIGA members on their own thinned copies of the graphs, penalised for weighting the same edges."""

    settings: SuGArSettings
    member = CIGA
    readout = "agg"

    @property
    def thins(self) -> bool:
        """Whether members train on copies with fewer edges."""
        return self.settings.sampler != "none" and self.settings.rho < 1

    @property
    def shares_batches(self) -> bool:
        return self.thins or self.settings.beta > 0

    @torch.no_grad()
    def initialise(self, members: Sequence[Method]) -> None:
        if self.shares_batches and not self.thins and not self.member_settings.dropout:
            # Nothing else would ever tell the members apart.
            for member in members:
                for parameter in member.parameters():
                    parameter.add_(STARTING_NOISE * parameter.std(correction=0) * torch.randn_like(parameter))

    def sample_edges(self, train: GraphSet) -> Tensor | None:
        if not self.thins:
            return None
        shared = self.settings.sampler == "shared"
        return sample_edges(train, self.settings.members, self.settings.rho, shared, self.problem.undirected)

    def loss(self, step: JointStep) -> Losses:
        """The last term of Eq. 4. The factor 9/(n − 1) keeps β's meaning in pools of other than the paper's ten."""
        members, edges = step.scores.shape
        if members == 1 or not edges or not self.settings.beta:
            return {}
        return {"diversity": self.settings.beta * 9 / (members - 1) * self.diversity(step)}

    def diversity(self, step: JointStep) -> Tensor:
        """How alike the members' edge scores are, as one number. A subclass may measure it otherwise."""
        return similarity(unit_range(step.scores, step.kept), step.batch.num_graphs)


register_row("sugar-wa", "sugar+wa", "SuGAr (WA)")
register_row("sugar-ens", "sugar+agg", "SuGAr (ENS)")
register_row("sugar-best", "sugar+best", "SuGAr (best member)")

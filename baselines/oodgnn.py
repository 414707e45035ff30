"""Li et al. 2022, OOD-GNN: Out-of-Distribution Generalized Graph Neural Network. No official code was found.

Paper: https://arxiv.org/abs/2112.03806
"""

import math
from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import Settings, setting
from .erm import ERM

WEIGHT_STEPS, WEIGHT_RATE = 20, 0.05
MOMENTUM = 0.9
GUARD = 1e-8


@dataclass(frozen=True)
class OODGNNSettings(Settings):
    """OOD-GNN's settings.

    Args:
        features: Q, the random features of each dimension.
        spread: the weight of the term that keeps the graphs' weights even.
        memory: whether earlier batches count in the decorrelation.
    """

    features: PositiveInt = setting(1, grid=(1, 2, 5))
    spread: NonNegativeFloat = setting(0.1, grid=(0.01, 0.1, 1))
    memory: bool = setting(False, grid=(False, True))


def random_features(z: Tensor, count: int) -> Tensor:
    """√2·cos(ω·z + φ) of the standardised z, with ω ~ N(0, 1), φ ~ U(0, 2π): [graphs, d] -> [graphs, d, Q]."""
    z = (z - z.mean(0)) / (z.std(0, correction=0) + GUARD)
    omega, phi = z.new_empty(z.size(1), count).normal_(), z.new_empty(z.size(1), count).uniform_(0, 2 * math.pi)
    return math.sqrt(2) * (omega * z.unsqueeze(2) + phi).cos()


def dependence(f: Tensor, p: Tensor) -> Tensor:
    """D = Σ_{i<j} ‖C_ij‖², with C_ij = Σ_n p_n·(f_ni − μ_i)(f_nj − μ_j)ᵀ: [graphs, d, Q], [graphs] -> []."""
    centred = f.flatten(1) - p @ f.flatten(1)
    dimension = torch.arange(centred.size(1), device=f.device) // f.size(2)
    return (((centred.T * p) @ centred).square() * (dimension.unsqueeze(1) < dimension)).sum()


@torch.enable_grad()
def decorrelating_scores(f: Tensor, fixed: Tensor, spread: float) -> Tensor:
    """The u for which p = softmax[u ‖ fixed] lowers D(p)/D(uniform) + ρ·(N·Σp² − 1): [N, d, Q], [k] -> [N − k]."""
    u = f.new_zeros(len(f) - len(fixed), requires_grad=True)
    scale = 1 / (dependence(f, f.new_full((len(f),), 1 / len(f))) + GUARD)
    optimizer = torch.optim.Adam([u], lr=WEIGHT_RATE, fused=True)
    for _ in range(WEIGHT_STEPS):
        p = torch.cat([u, fixed]).softmax(0)
        (u.grad,) = torch.autograd.grad(scale * dependence(f, p) + spread * (len(p) * p @ p - 1), u)
        optimizer.step()
    return u.detach()


@register("oodgnn", "OOD-GNN", version=1)
class OODGNN(ERM):
    """Graphs are weighted so that the dimensions of their embeddings are independent."""

    settings: OODGNNSettings
    past: Tensor  # [batch, width + 1] the running mean of whole batches' embeddings and scores, or 0 before the first

    def __init__(self, settings: OODGNNSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.register_buffer("past", torch.zeros(settings.batch_size * settings.memory, settings.width + 1))

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        z = out.embedding.detach()
        past = self.past if len(self.past) and self.past.any() else self.past[:0]
        f = random_features(torch.cat([z, past[:, :-1]]), self.settings.features)
        u = decorrelating_scores(f, past[:, -1], self.settings.spread)
        if len(z) == len(self.past):
            self.past = torch.cat([z, u.unsqueeze(1)], 1).lerp(self.past, MOMENTUM if len(past) else 0.0)
        return {"weighted_risk": u.softmax(0) @ self.task.losses(out.logits, batch.y)}

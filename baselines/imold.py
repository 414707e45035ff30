"""Zhuang et al. 2023, Learning Invariant Molecular Representation in Latent Discrete Space.

Paper: https://arxiv.org/abs/2310.14170
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Losses, Method, Output, Progress
from .core.registry import register
from .core.settings import KINDS, Probability, Settings, setting
from .grea import size_penalty
from .nn import MLP, Encoder, Linear, shuffled

CYCLE = 4  # one epoch for the gate, then three for the rest
DECAY, LEAST_COUNT = 0.9, 1e-6
COMMITMENT = 0.1
MIXER_DROPOUT = 0.5
BLOCK = 1024  # nodes that are matched at a time


@dataclass(frozen=True)
class IMoLDSettings(Settings):
    """iMoLD's settings.

    Args:
        codes: K, the number of code vectors.
        gamma: the mean that the gate should have.
        invariance_weight: the weight of the loss that another graph's spurious part should change nothing.
        size_weight: the weight of the loss on the gate's mean.
    """

    presets: ClassVar = {kind: {"pooling": "mean"} for kind in KINDS}

    codes: PositiveInt = setting(4000, grid=(500, 1000, 4000))
    gamma: Probability = setting(0.9, grid=(0.5, 0.7, 0.9))
    invariance_weight: NonNegativeFloat = setting(0.01, grid=(0.001, 0.01, 0.1))
    size_weight: NonNegativeFloat = 0.5


class Codebook(nn.Module):
    """Gives each row's nearest code: [nodes, width] -> the same. In training a code follows the mean of its rows."""

    counts: Tensor

    def __init__(self, codes: int, width: int) -> None:
        super().__init__()
        self.codes = nn.Parameter(torch.randn(codes, width), requires_grad=False)
        self.register_buffer("counts", torch.ones(codes, 1))

    @torch.no_grad()
    def forward(self, h: Tensor) -> Tensor:
        lengths = self.codes.square().sum(1)
        nearest = torch.cat([lengths.addmm(block, self.codes.T, alpha=-2).argmin(1) for block in h.split(BLOCK)])
        found = self.codes.index_select(0, nearest)
        if self.training:  # moving averages of the sum and the count, kept as the count and their quotient
            self.counts.mul_(DECAY).clamp_(min=LEAST_COUNT).index_add_(0, nearest, h.new_full((len(h), 1), 1 - DECAY))
            self.codes.index_add_(0, nearest, (1 - DECAY) * (h - found) / self.counts.index_select(0, nearest))
        return found


@register("imold", "iMoLD", version=2)
class IMoLD(Method):
    """Node states are tied to a few code vectors, and a gate divides their channels into invariant and spurious."""

    settings: IMoLDSettings
    max_gradient_norm = 5.0

    def __init__(self, settings: IMoLDSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        width = settings.width
        self.separator, self.gate = Encoder(self.backbone), MLP(width, 2 * width, width, norm=True)
        self.encoder, self.codebook = Encoder(self.backbone), Codebook(settings.codes, width)
        self.head = Linear(width, self.task.outputs)
        self.mixer = MLP(2 * width, width, width, norm=True, dropout=MIXER_DROPOUT)

    def forward(self, batch: Batch) -> Output:
        gates, h = self.gate(self.separator(batch)).sigmoid(), self.encoder(batch)
        codes = self.codebook(h)
        states = h + (codes + h - h.detach())  # the codes' gradient passes straight to h
        invariant, spurious = (self.encoder.pool(share * states, batch) for share in (gates, 1 - gates))
        extra = {"spurious": spurious, "gates": gates.mean(1, keepdim=True), "errors": (h - codes).square().mean(1)}
        return Output(self.head(invariant), invariant, extra=extra)

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        settings = self.settings
        mixed = self.mixer(torch.cat([out.embedding, shuffled(out.extra["spurious"])], 1))
        return {
            "risk": self.task.loss(out.logits, batch.y),
            "commitment": COMMITMENT * out.extra["errors"].mean(),
            "invariance": -settings.invariance_weight * F.cosine_similarity(mixed, out.embedding.detach()).mean(),
            "size": settings.size_weight * size_penalty(out.extra["gates"], batch, settings.gamma),
        }

    def frozen(self, epoch: int) -> Iterable[nn.Parameter]:
        resting = (self.encoder, self.head, self.mixer) if epoch % CYCLE == 0 else (self.separator, self.gate)
        return [parameter for module in resting for parameter in module.parameters()]

"""Li et al. 2022, Disentangled Graph Contrastive Learning with Independence Promotion. No official code was found.

Paper: https://doi.org/10.1109/TKDE.2022.3206875
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch_geometric.data import Batch

from ..datasets import GraphSet, Problem
from .core.method import Fit, Losses, Method, Output, Progress
from .core.registry import register
from .core.settings import KINDS, Settings, setting
from .nn import MLP, Backbone, BatchNorm, Encoder, Graphs, Linear
from .nn.augment import CROP, augmented

GUARD = 1e-12


@dataclass(frozen=True)
class IDGCLSettings(Settings):
    """IDGCL's settings.

    Args:
        channels: K, the number of factors.
        channel_width: the width of each.
        independence: the weight of the dependence between channels; 0 is DGCL.
        temperature: what the cosine similarity is divided by.
        altered: the share of a graph that a random view changes.
        pretrain_epochs: the epochs without labels.
    """

    presets: ClassVar = {kind: {"layer": "gin", "depth": 3, "width": 32, "dropout": 0.0} for kind in KINDS}

    channels: PositiveInt = setting(4, grid=(2, 4, 8))
    channel_width: PositiveInt = 32
    independence: NonNegativeFloat = setting(0.01, grid=(0.001, 0.01, 0.1, 1))
    temperature: PositiveFloat = 0.2
    altered: Annotated[float, Field(ge=0, lt=1)] = 0.2
    pretrain_epochs: NonNegativeInt = 20


def log_agreement(z: Tensor, other: Tensor, temperature: float) -> Tensor:
    """log p̂_ik = φ(z_ik, z'_ik) − log Σ_{j≠i} exp φ(z_ik, z'_jk), with φ = cosine/τ: 2 × [K, B, d] -> [K, B]."""
    phi = F.normalize(z, dim=2) @ F.normalize(other, dim=2).mT / temperature
    is_same = torch.eye(z.size(1), dtype=torch.bool, device=z.device)
    return phi.diagonal(dim1=1, dim2=2) - phi.masked_fill(is_same, -torch.inf).logsumexp(2)


def log_prior(z: Tensor, prototypes: Tensor, temperature: float) -> Tensor:
    """log p(k|i) = log softmax_k φ(z_ik, c_k): [K, B, d], [K, d] -> [K, B]."""
    return (F.cosine_similarity(z, prototypes.unsqueeze(1), dim=2) / temperature).log_softmax(0)


def elbo(prior: Tensor, agreement: Tensor) -> Tensor:
    """Σ_k q_ik·log p̂_ik − KL(q_i ‖ p(·|i)) at the fixed q_ik ∝ p(k|i)·p̂_ik, from logarithms: 2 × [K, B] -> [B]."""
    log_q = (prior + agreement).detach().log_softmax(0)
    return (log_q.exp() * (agreement + prior - log_q)).sum(0)


def hsic(z: Tensor) -> Tensor:
    """Σ_{k<k'} trace(G_k·H·G_k'·H)/(B − 1)², with Gaussian kernels at the median distance: [K, B, d] -> []."""
    graphs, z = z.size(1), z - z.mean(1, keepdim=True)
    norms = z.square().sum(2, keepdim=True)
    squared = (norms + norms.mT - 2 * z @ z.mT).clamp(min=0)
    first, second = torch.triu_indices(graphs, graphs, 1, device=z.device)
    median = squared.detach()[:, first, second].quantile(0.5, dim=1, interpolation="lower")
    kernel = (-squared / (2 * median + GUARD).view(-1, 1, 1)).exp()
    kernel = kernel - kernel.mean(1, keepdim=True)
    centred = (kernel - kernel.mean(2, keepdim=True)).flatten(1)
    return (centred @ centred.T).triu(1).sum() / (graphs - 1) ** 2


class Channels(nn.Module):
    """Shared layers, then for each channel a layer, a readout and an MLP of its own: -> [K, graphs, d]."""

    def __init__(self, backbone: Backbone, count: int, width: int) -> None:
        super().__init__()
        channel = replace(backbone, inputs=backbone.width, depth=1, width=width)
        self.shared = Encoder(backbone)
        self.own = nn.ModuleList(Encoder(channel) for _ in range(count))
        self.projections = nn.ModuleList(MLP(width, width, width) for _ in range(count))

    def forward(self, graphs: Graphs) -> Tensor:
        x = self.shared(graphs).relu()
        pooled = (encoder.pool(encoder(graphs, x=x).relu(), graphs) for encoder in self.own)  # type: ignore[operator]
        return torch.stack([project(h) for project, h in zip(self.projections, pooled, strict=True)])


class Pretraining(Method):
    """Trains the channels on two random views of each graph. It never reads a label, and predicts nothing."""

    settings: IDGCLSettings

    def __init__(self, settings: IDGCLSettings, problem: Problem, channels: Channels) -> None:
        super().__init__(settings, problem)
        self.channels = channels
        self.prototypes = nn.Parameter(torch.randn(settings.channels, settings.channel_width))

    def forward(self, batch: Batch) -> Output:
        z, other = (
            self.channels(augmented(batch, kinds, self.settings.altered, self.problem.undirected))
            for kinds in torch.randint(CROP + 1, (2, batch.num_graphs), device=batch.x.device)
        )
        return Output(z.new_empty(batch.num_graphs, 0), torch.cat(z.unbind(), 1), extra={"z": z, "other": other})

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        z, temperature = out.extra["z"], self.settings.temperature
        if batch.num_graphs == 1:  # there is nothing to tell it from
            return {"bound": 0 * z.sum()}
        bound = elbo(log_prior(z, self.prototypes, temperature), log_agreement(z, out.extra["other"], temperature))
        return {"bound": -bound.mean(), "dependence": self.settings.independence * hsic(z)}


@register("idgcl", "IDGCL", version=1)
class IDGCL(Method):
    """Channels pretrained without labels to be contrastive and independent, then frozen under a linear head."""

    settings: IDGCLSettings
    procedures = ("splits", "svm")

    def __init__(self, settings: IDGCLSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.channels = Channels(self.backbone, settings.channels, settings.channel_width)
        width = settings.channels * settings.channel_width
        self.head = nn.Sequential(BatchNorm(width), Linear(width, self.task.outputs))

    def prepare(self, train: GraphSet, fit: Fit) -> GraphSet:
        settings = self.settings
        fit(Pretraining(settings, self.problem, self.channels), settings.scaled(settings.pretrain_epochs))
        return train

    def frozen(self, epoch: int) -> Iterable[nn.Parameter]:
        return self.channels.parameters()

    def train(self, mode: bool = True) -> Self:
        """The frozen channels keep their BatchNorm statistics too."""
        super().train(mode)
        self.channels.eval()
        return self

    def forward(self, batch: Batch) -> Output:
        embedding = torch.cat(self.channels(batch).unbind(), 1)
        return Output(self.head(embedding), embedding)

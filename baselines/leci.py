"""Gui et al. 2023, Joint Learning of Label and Environment Causal Independence for Graph OOD Generalization.

Paper: https://arxiv.org/abs/2306.01103
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch.nn.functional as F
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Losses, Output, Progress
from .core.registry import register
from .core.settings import Settings, setting
from .gsat import AttentionSettings, StochasticAttention, information
from .nn import MLP, Encoder, Linear

PRIOR = 0.5


@dataclass(frozen=True)
class LECISettings(AttentionSettings):
    """LECI's settings.

    Args:
        label_weight: the weight of the adversary that seeks the label outside the subgraph.
        environment_weight: the weight of the adversary that seeks the environment in the subgraph.
        feature_weight: the weight of the adversary that seeks the environment in the node features.
        information: the weight of GSAT's divergence from a prior.
    """

    presets: ClassVar = {
        "image": {"label_weight": 100, "environment_weight": 1, "feature_weight": 1},
        "molecule": {"label_weight": 1, "environment_weight": 0.1, "feature_weight": 0.1, "information": 1},
    }

    label_weight: NonNegativeFloat = setting(10.0, grid=(1, 5, 10))
    environment_weight: NonNegativeFloat = setting(10.0, grid=(10, 20))
    feature_weight: NonNegativeFloat = 0.0
    information: NonNegativeFloat = 0.0


def reverse_gradient(x: Tensor, factor: float) -> Tensor:
    """x itself, with its gradient multiplied by −factor."""
    return x.detach() - factor * (x - x.detach())


def ramp(progress: Progress) -> float:
    """ρ = 2/(1 + exp(−10·p)) − 1"""
    return math.tanh(5 * progress.fraction)


@register("leci", "LECI", version=1)
class LECI(StochasticAttention):
    """Adversaries must find no environment in the subgraph and no label in the rest. It needs true environments."""

    settings: LECISettings

    @classmethod
    def is_oracle(cls, settings: Settings) -> bool:
        return True

    def __init__(self, settings: LECISettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        width, features = settings.width, problem.node_features
        self.selector, self.classifier, self.environment_gnn, self.label_gnn = (
            Encoder(self.backbone) for _ in range(4)
        )
        self.head, self.label_head = Linear(width, self.task.outputs), Linear(width, self.task.outputs)
        self.environment_head = Linear(width, problem.environments)
        self.filter: nn.Module = nn.Identity()
        if settings.feature_weight:
            self.filter = MLP(features, width, features)
            self.feature_critic = MLP(features, width, width)
            self.feature_head = Linear(width, problem.environments)

    def embed(self, batch: Batch) -> Tensor:
        return self.selector(batch, x=self.filter(batch.x))

    def classify(self, batch: Batch, nodes: Tensor, scores: Tensor) -> Output:
        x, weights = self.filter(batch.x), scores.sigmoid()
        embedding = self.classifier.pooled(batch, weights, x)
        return Output(self.head(embedding), embedding, scores, {"x": x, "weights": weights})

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        settings, rho, x, a = self.settings, ramp(progress), out.extra["x"], out.extra["weights"]
        kept = self.environment_gnn.pooled(batch, reverse_gradient(a, rho * settings.environment_weight), x.detach())
        rest = self.label_gnn.pooled(batch, 1 - reverse_gradient(a, rho * settings.label_weight), x.detach())
        losses = {
            "risk": self.task.loss(out.logits, batch.y),
            "environment_adversary": F.cross_entropy(self.environment_head(kept), batch.env),
            "label_adversary": self.task.loss(self.label_head(rest), batch.y),
        }
        if settings.information:
            losses["information"] = settings.information * information(out.extra["attention"], PRIOR)
        if settings.feature_weight:
            seen = self.classifier.pool(self.feature_critic(reverse_gradient(x, rho * settings.feature_weight)), batch)
            losses["feature_adversary"] = F.cross_entropy(self.feature_head(seen), batch.env)
        return losses

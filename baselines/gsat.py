"""Miao et al. 2022, Interpretable and Generalizable Graph Learning via Stochastic Attention Mechanism.

Paper: https://arxiv.org/abs/2201.12987
"""

from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Losses, Output, Progress, SubgraphMethod
from .core.registry import register
from .core.settings import Probability, Settings, setting
from .nn import Encoder, Linear, NormalisedScorer, both_ways, drawn

GUARD = 1e-6
SCORER_DROPOUT = 0.5


@dataclass(frozen=True)
class AttentionSettings(Settings):
    """The settings of stochastic attention.

    Args:
        attention: whether edges are scored directly, or through their nodes.
    """

    attention: Literal["edges", "nodes"] = "edges"


@dataclass(frozen=True)
class GSATSettings(AttentionSettings):
    """GSAT's settings.

    Args:
        prior: the probability of keeping an edge that the prior ends at.
        beta: the weight of the divergence from the prior.
    """

    prior: Probability = setting(0.7, grid=(0.5, 0.7))
    beta: NonNegativeFloat = setting(1.0, grid=(1, 0.1, 0.01))


def information(a: Tensor, prior: float) -> Tensor:
    """mean[a·log(a/r) + (1 − a)·log((1 − a)/(1 − r))]: [edges or nodes] -> []."""
    divergence = a * (a / prior + GUARD).log() + (1 - a) * ((1 - a) / (1 - prior + GUARD) + GUARD).log()
    return divergence.sum() / max(len(a), 1)


def scheduled_prior(final: float, progress: Progress) -> float:
    """r_t falls from 0.9 by 0.1 after each tenth of the epochs."""
    return max(final, 0.9 - 0.1 * (10 * progress.epoch // progress.epochs))


class StochasticAttention(SubgraphMethod):
    """Edge weights a = σ(s + logistic noise) in training, and σ(s) otherwise."""

    settings: AttentionSettings

    def __init__(self, settings: AttentionSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.scorer = NormalisedScorer(settings.width, SCORER_DROPOUT, nodes=settings.attention == "nodes")

    def score_edges(self, batch: Batch, nodes: Tensor) -> Tensor:
        return self._on_edges(batch, self._sample(batch, nodes))

    def forward(self, batch: Batch) -> Output:
        nodes = self.embed(batch)
        sampled = self._sample(batch, nodes)
        out = self.classify(batch, nodes, self._on_edges(batch, sampled))
        out.extra["attention"] = sampled.sigmoid()
        return out

    def _sample(self, batch: Batch, nodes: Tensor) -> Tensor:
        scores = self.scorer(batch, nodes)
        return scores + drawn(torch.rand_like, scores).logit(GUARD) if self.training else scores

    def _on_edges(self, batch: Batch, sampled: Tensor) -> Tensor:
        if self.settings.attention == "nodes":
            source, target = batch.edge_index
            a = sampled.sigmoid()
            return (a.index_select(0, source) * a.index_select(0, target)).logit(GUARD)
        return both_ways(batch, sampled.sigmoid()).logit(GUARD) if self.problem.undirected else sampled


@register("gsat", "GSAT", version=1)
class GSAT(StochasticAttention):
    """One encoder runs twice: to sample edge weights, kept near a prior, and to classify with them."""

    settings: GSATSettings

    def __init__(self, settings: GSATSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.encoder = Encoder(self.backbone)
        self.head = Linear(settings.width, self.task.outputs)

    def embed(self, batch: Batch) -> Tensor:
        return self.encoder(batch)

    def classify(self, batch: Batch, nodes: Tensor, scores: Tensor) -> Output:
        embedding = self.encoder.pooled(batch, scores.sigmoid())
        return Output(self.head(embedding), embedding, scores)

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        divergence = information(out.extra["attention"], scheduled_prior(self.settings.prior, progress))
        return {"risk": self.task.loss(out.logits, batch.y), "information": self.settings.beta * divergence}

"""Fan et al. 2022, Debiasing Graph Neural Networks via Learning Disentangled Causal Substructure.

Paper: https://arxiv.org/abs/2209.14107
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Losses, Output, Progress, SubgraphMethod
from .core.registry import register
from .core.settings import Settings, Share, setting
from .nn import MLP, EdgeScorer, Encoder, Linear


@dataclass(frozen=True)
class DisCSettings(Settings):
    """DisC's settings.

    Args:
        swap_weight: the weight of the loss with swapped bias vectors.
        q: the exponent of the generalised cross-entropy that trains the bias head.
        weighting: whether W is one number for the batch or one for each graph.
    """

    presets: ClassVar = {"molecule": {"swap_weight": 15}}

    swap_weight: NonNegativeFloat = setting(10.0, grid=(1, 10, 15))
    q: Share = 0.7
    # One W for the batch, as in the authors' code, or the paper's W for each graph. With the latter, the causal head
    # trains only on the bias head's mistakes, and learns the opposite of the truth where those are label noise.
    weighting: Literal["batch", "graph"] = setting("batch", grid=("batch", "graph"), unkeyed_at="graph")


def conflict_weights(bias_losses: Tensor, causal_losses: Tensor) -> Tensor:
    """W = sg[CE(z_b)/(CE(z_b) + CE(z_c))], high where the bias misleads. It has the shape of the losses."""
    return (bias_losses / (bias_losses + causal_losses + 1e-8)).detach()


def generalised_cross_entropy(losses: Tensor, logits: Tensor, y: Tensor, q: float) -> Tensor:
    """q·sg(p_y^q)·CE: the losses [graphs] of logits [graphs, classes] -> [graphs]."""
    log_p = logits.detach().log_softmax(1).gather(1, y.unsqueeze(1)).squeeze(1)
    return q * (q * log_p).exp() * losses


@register("disc", "DisC", version=1)
class DisC(SubgraphMethod):
    """Masks split a graph between a causal encoder and one that is encouraged to learn the bias."""

    settings: DisCSettings
    needs_classes = True

    def __init__(self, settings: DisCSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        width = settings.width
        self.masker = Encoder(replace(self.backbone, depth=2))
        self.node_scorer, self.edge_scorer = MLP(width, 2 * width, 1), EdgeScorer(width)
        self.causal, self.bias = Encoder(self.backbone), Encoder(self.backbone)
        self.head, self.bias_head = Linear(2 * width, self.task.outputs), Linear(2 * width, self.task.outputs)

    def embed(self, batch: Batch) -> Tensor:
        return self.masker(batch)

    def score_edges(self, batch: Batch, nodes: Tensor) -> Tensor:
        return self.edge_scorer(batch, nodes)

    def classify(self, batch: Batch, nodes: Tensor, scores: Tensor) -> Output:
        node_mask, edge_mask = self.node_scorer(nodes).sigmoid(), scores.sigmoid()
        causal = self.causal.pooled(batch, edge_mask, node_mask * batch.x)
        bias = self.bias.pooled(batch, 1 - edge_mask, (1 - node_mask) * batch.x)
        return Output(self._causal_logits(causal, bias), causal, scores, {"bias": bias})

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        causal, bias, y, q = out.embedding, out.extra["bias"], batch.y, self.settings.q
        bias_logits = self._bias_logits(causal, bias)
        causal_losses, bias_losses = self.task.losses(out.logits, y), self.task.losses(bias_logits, y)
        if self.settings.weighting == "batch":
            weights = conflict_weights(bias_losses.mean(), causal_losses.mean())
        else:
            weights = conflict_weights(bias_losses, causal_losses)
        losses = {
            "risk": (weights * causal_losses).mean(),
            "bias": generalised_cross_entropy(bias_losses, bias_logits, y, q).mean(),
        }
        if 2 * progress.epoch >= progress.epochs:
            swap = torch.randperm(len(y), device=y.device)
            swapped = weights * self.task.losses(self._causal_logits(causal, bias[swap]), y)
            logits = self._bias_logits(causal, bias[swap])
            swapped = swapped + generalised_cross_entropy(self.task.losses(logits, y[swap]), logits, y[swap], q)
            losses["swap"] = self.settings.swap_weight * swapped.mean()
        return losses

    def _causal_logits(self, causal: Tensor, bias: Tensor) -> Tensor:
        return self.head(torch.cat([causal, bias.detach()], 1))

    def _bias_logits(self, causal: Tensor, bias: Tensor) -> Tensor:
        return self.bias_head(torch.cat([causal.detach(), bias], 1))

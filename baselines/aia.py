"""Sui et al. 2023, AIA: adversarial invariant augmentation against covariate shift."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Losses, Output, Progress, SubgraphMethod
from .core.registry import register
from .core.settings import KINDS, Probability, Settings, Share, setting
from .nn import Backbone, Encoder, Graphs, Linear, edge_graph, pool

ALWAYS: dict[str, Any] = {"pooling": "mean", "lr_drop_at": 1}  # the distance's weight is meant for a mean
SYNTHETIC = {"stable_weight": 1, "distance_weight": 0.2, "edge_target": 0.8, "adversary_factor": 5}


@dataclass(frozen=True)
class AIASettings(Settings):
    """AIA's settings.

    Args:
        gamma: the share of the nodes and of the edges that the stable mask should keep.
        stable_weight: the weight of the loss on that share.
        distance_weight: the weight of the distance that the adversary may move a graph's vector.
        adversary_weight: the weight of the loss on the share that the adversary keeps.
        edge_target: the share of the edges that the adversary should keep. Of the nodes it should keep all.
        adversary_factor: the adversary's learning rate over `lr`.
        cosine: whether the rates decay by a cosine.
        select_from: the share of the epochs that pass before one can be selected.
    """

    presets: ClassVar = dict.fromkeys(KINDS, ALWAYS) | {
        "motif": ALWAYS | SYNTHETIC | {"cosine": True, "select_from": 0.7},
        "image": ALWAYS | SYNTHETIC,
    }

    gamma: Probability = setting(0.5, grid=(0.1, 0.3, 0.5))
    stable_weight: NonNegativeFloat = 0.5
    distance_weight: NonNegativeFloat = setting(0.5, grid=(0.2, 0.5, 1.5))
    adversary_weight: NonNegativeFloat = 0.5
    edge_target: Share = 1.0
    adversary_factor: PositiveFloat = 1.0
    cosine: bool = False
    select_from: Annotated[float, Field(ge=0, lt=1)] = 0.0


class Mask(NamedTuple):
    """Weights from 0 to 1."""

    nodes: Tensor  # [nodes, 1]
    edges: Tensor  # [edges]


def blend(stable: Mask, adversarial: Mask) -> Mask:
    """c = s + (1 − s)·a, so that the adversary removes only what is not stable. It gets no gradient from this."""
    return Mask(*(s + (1 - s) * a.detach() for s, a in zip(stable, adversarial, strict=True)))


def share_loss(mask: Mask, graphs: Graphs, node_target: float, edge_target: float) -> Tensor:
    """The mean over graphs of |mean m − target|, summed for nodes and edges: -> []."""
    nodes = pool(mask.nodes, graphs.batch, graphs.num_graphs, "mean")
    edges = pool(mask.edges.unsqueeze(1), edge_graph(graphs), graphs.num_graphs, "mean")
    return (nodes - node_target).abs().mean() + (edges - edge_target).abs().mean()


@contextmanager
def held(*modules: nn.Module) -> Iterator[None]:
    """Inside this block they are in evaluation mode, and what they compute gives them no gradient."""
    moving = [parameter for module in modules for parameter in module.parameters() if parameter.requires_grad]
    were_training = [module.training for module in modules]
    for module in modules:
        module.eval().requires_grad_(False)
    try:
        yield
    finally:
        for module, was_training in zip(modules, were_training, strict=True):
            module.train(was_training)
        for parameter in moving:
            parameter.requires_grad_(True)


class Masker(nn.Module):
    """A GNN, and linear layers that score nodes and edges from its embeddings."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.encoder = Encoder(backbone)
        self.node_score, self.edge_score = Linear(backbone.width, 1), Linear(2 * backbone.width, 1)

    def score_edges(self, graphs: Graphs, h: Tensor) -> Tensor:
        """[nodes, width] -> [edges], before the sigmoid."""
        return self.edge_score(torch.cat([h.index_select(0, end) for end in graphs.edge_index], 1)).squeeze(1)

    def forward(self, graphs: Graphs) -> Mask:
        h = self.encoder(graphs)
        return Mask(self.node_score(h).sigmoid(), self.score_edges(graphs, h).sigmoid())


@register("aia", "AIA", version=1)
class AIA(SubgraphMethod):
    """An adversary masks what a second, stable mask leaves free, and the prediction must survive that."""

    settings: AIASettings

    def __init__(self, settings: AIASettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        half = replace(self.backbone, depth=math.ceil(settings.depth / 2))
        self.front, self.back = Encoder(half), Encoder(replace(half, inputs=settings.width))
        self.head = Linear(settings.width, self.task.outputs)
        self.stable, self.adversary = Masker(half), Masker(half)

    def embed(self, batch: Batch) -> Tensor:
        return self.stable.encoder(batch)

    def score_edges(self, batch: Batch, nodes: Tensor) -> Tensor:
        return self.stable.score_edges(batch, nodes)

    def classify(self, batch: Batch, nodes: Tensor, scores: Tensor) -> Output:
        h, stable = self.front(batch), Mask(self.stable.node_score(nodes).sigmoid(), scores.sigmoid())
        embedding = self._encode(batch, h, stable)
        return Output(self.head(embedding), embedding, scores, {"h": h, **stable._asdict()})

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        """The authors take a step for the predictor and then one for the adversary. Here one step serves both."""
        settings, h, stable = self.settings, out.extra["h"], Mask(out.extra["nodes"], out.extra["edges"])
        adversarial = self.adversary(batch)
        blended = self.head(self._encode(batch, h, blend(stable, adversarial)))
        with held(self.front, self.back, self.head):
            h = self.front(batch)
            attacked = self._encode(batch, h, adversarial)
            distance = (attacked - self.back.pooled(batch, x=h)).square().mean()
            attacked_risk = self.task.loss(self.head(attacked), batch.y)
        return {
            "risk": self.task.loss(out.logits, batch.y),
            "blended_risk": self.task.loss(blended, batch.y),
            "stable_share": settings.stable_weight * share_loss(stable, batch, settings.gamma, settings.gamma),
            "attack": settings.distance_weight * distance - attacked_risk,
            "attack_share": settings.adversary_weight * share_loss(adversarial, batch, 1.0, settings.edge_target),
        }

    def own_rates(self, progress: Progress) -> dict[str, float]:
        lr = self.settings.lr
        if self.settings.cosine:
            lr *= (1 + math.cos(math.pi * progress.epoch / progress.epochs)) / 2
        rates = dict.fromkeys(("front", "back", "head", "stable"), lr)
        return rates | {"adversary": self.settings.adversary_factor * lr}

    def is_selectable(self, epoch: int) -> bool:
        return epoch >= int(self.settings.select_from * self.settings.epochs)

    def _encode(self, batch: Batch, h: Tensor, mask: Mask) -> Tensor:
        return self.back.pooled(batch, mask.edges, mask.nodes * h)

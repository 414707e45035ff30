"""Qin et al. 2022, Graph Neural Architecture Search Under Distribution Shifts.

Paper: https://proceedings.mlr.press/v162/qin22b.html
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Losses, Method, Output, Progress
from .core.registry import register
from .core.settings import KINDS, Settings, Share, setting
from .nn import MLP, Dropout, Graphs, Linear, pool
from .nn.kernels import top_edges
from .nn.operations import OPERATIONS, MixedLayer, receive

CODE_WIDTH, QUARTERS, CODE_DROPOUT, KEPT_NODES = 8, 4, 0.5, 0.3
DEGREES = (1, 2, 3)


@dataclass(frozen=True)
class GRACESSettings(Settings):
    """GRACES's settings.

    Args:
        encoder_lr: the learning rate of the encoder that gives each graph its code.
        prototype_lr: the learning rate of the operations' prototypes.
        temperature: τ, which divides the scores of the operations.
        degree_weight: the weight of the loss that predicts node degrees from the code.
        cosine_weight: the weight of the loss that keeps prototypes apart.
        first_gamma: the main loss's share γ at the start.
        last_gamma: that share at the end.
        virtual_node: whether a virtual node joins all nodes.
    """

    presets: ClassVar = {
        kind: {"depth": 2, "width": 128, "dropout": 0.26, "virtual_node": kind == "molecule"} for kind in KINDS
    }

    lr: PositiveFloat = 3.5e-4
    encoder_lr: PositiveFloat = 0.034
    prototype_lr: PositiveFloat = 3.9e-4
    temperature: PositiveFloat = setting(4.1, grid=(1, 4.1))
    degree_weight: NonNegativeFloat = setting(0.01, grid=(0.01, 0.1, 1))
    cosine_weight: NonNegativeFloat = 0.0046
    first_gamma: Share = 0.07
    last_gamma: Share = 0.59
    virtual_node: bool = False


def mixture(h: Tensor, prototypes: Tensor, temperature: float) -> Tensor:
    """p_o = softmax_o(h·q_o/τ) for unit q: [graphs, d], [layers, operations, d] -> [layers, graphs, operations]."""
    return (h @ F.normalize(prototypes, dim=2).mT / temperature).softmax(2)


def thresholded(p: Tensor) -> Tensor:
    """Shares below an even one become 0, but never the largest, and the others sum to 1: […, operations]."""
    p = p * ((p >= 1 / p.size(-1)) | (p == p.amax(-1, keepdim=True)))
    return p / p.sum(-1, keepdim=True)


def prototype_similarity(prototypes: Tensor) -> Tensor:
    """L_cos = Σ_layers Σ_{o≠o'} q_o·q_o' for unit q: [layers, operations, d] -> []."""
    q = F.normalize(prototypes, dim=2)
    return q.sum(1).square().sum() - q.square().sum()


def degree_shares(graphs: Graphs, undirected: bool) -> Tensor:
    """The share of each graph's nodes that have 1, 2 and 3 neighbours: [graphs, 3]."""
    ends = graphs.edge_index[0] if undirected else graphs.edge_index.flatten()
    degree = receive(torch.ones_like(ends), ends, len(graphs.x))
    return pool(torch.stack([degree == k for k in DEGREES], 1).float(), graphs.batch, graphs.num_graphs, "mean")


def activate(x: Tensor, dropout: Dropout) -> Tensor:
    """The released code normalises over the whole batch, which lets a graph's neighbours in it change its answer."""
    return dropout(F.layer_norm(F.elu(x), x.shape[1:]))


def mean_and_max(x: Tensor, graph: Tensor, graphs: int) -> Tensor:
    """Both poolings side by side: [nodes, width] -> [graphs, 2·width]."""
    return torch.cat([pool(x, graph, graphs, how) for how in ("mean", "max")], 1)


class GraphCode(nn.Module):
    """The small encoder whose h chooses a graph's operations: a GIN, one on each quarter, and SAGPool."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        width, quarter = CODE_WIDTH, CODE_WIDTH // QUARTERS
        self.input, self.shared = Linear(inputs, width), MLP(width, width, width)
        self.separate = nn.ModuleList(MLP(quarter, width, quarter) for _ in range(QUARTERS))
        self.dropout = Dropout(CODE_DROPOUT)
        self.score, self.output = Linear(2 * 3 * width, 1), Linear(2 * 3 * width, width)

    def forward(self, graphs: Graphs) -> Tensor:
        def neighbours(x: Tensor) -> Tensor:
            return receive(x.index_select(0, graphs.edge_index[0]), graphs.edge_index[1], len(x))

        start = self.input(graphs.x)
        first = activate(self.shared(start + neighbours(start)), self.dropout)
        quarters = zip(self.separate, (first + neighbours(first)).chunk(QUARTERS, 1), strict=True)
        second = activate(torch.cat([gin(quarter) for gin, quarter in quarters], 1), self.dropout)

        x = torch.cat([start, first, second], 1)
        scores = self.score(torch.cat([x, neighbours(x)], 1))
        quota = (graphs.ptr.diff().double() * KEPT_NODES - 1e-9).ceil().long()
        kept = top_edges(scores.detach().squeeze(1), graphs.batch, quota)[0]
        return F.elu(self.output(mean_and_max((x * scores.tanh())[kept], graphs.batch[kept], graphs.num_graphs)))


class SuperNetwork(nn.Module):
    """A GNN in which each graph gets its own mixture of operations in every layer."""

    def __init__(self, settings: GRACESSettings, problem: Problem) -> None:
        super().__init__()
        width, depth = settings.width, settings.depth
        self.input, self.dropout = Linear(problem.node_features, width), Dropout(settings.dropout)
        self.layers = nn.ModuleList(MixedLayer(width, problem.edge_features) for _ in range(depth))
        self.virtual = nn.ModuleList(MLP(width, width, width) for _ in range(settings.virtual_node * (depth - 1)))

    def forward(self, graphs: Graphs, p: Tensor) -> Tensor:
        """p [layers, graphs, operations] -> [graphs, 2·(layers + 1)·width]"""
        states = [x := self.input(graphs.x)]
        virtual = x.new_zeros(graphs.num_graphs, x.size(1))
        for number, layer in enumerate(self.layers):
            if self.virtual and number:
                virtual = virtual + pool(x, graphs.batch, graphs.num_graphs, "sum")
                virtual = activate(self.virtual[number - 1](virtual), self.dropout)
                x = x + virtual.index_select(0, graphs.batch)
            states.append(x := activate(layer(graphs, x, p[number].index_select(0, graphs.batch)), self.dropout))
        return mean_and_max(torch.cat(states, 1), graphs.batch, graphs.num_graphs)


@register("graces", "GRACES", version=1)
class GRACES(Method):
    """Each graph gets its own mixture of six kinds of layer, chosen by a small encoder."""

    settings: GRACESSettings

    def __init__(self, settings: GRACESSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.encoder, self.network = GraphCode(problem.node_features), SuperNetwork(settings, problem)
        self.prototypes = nn.Parameter(torch.randn(settings.depth, len(OPERATIONS), CODE_WIDTH) * CODE_WIDTH**-0.5)
        self.head = MLP(2 * (settings.depth + 1) * settings.width, settings.width, self.task.outputs)
        self.code_head = Linear(CODE_WIDTH, self.task.outputs)
        self.degree_heads = nn.ModuleList(Linear(CODE_WIDTH // QUARTERS, 1) for _ in DEGREES)

    def forward(self, batch: Batch) -> Output:
        code = self.encoder(batch)
        embedding = self.network(batch, self._mixture(code))
        return Output(self.head(embedding), embedding, extra={"code": code})

    def loss(self, out: Output, batch: Batch, progress: Progress) -> Losses:
        settings, code = self.settings, out.extra["code"]
        rise = progress.epoch / max(progress.epochs - 1, 1)
        gamma = settings.first_gamma + rise * (settings.last_gamma - settings.first_gamma)
        raw = torch.cat([head(part) for head, part in zip(self.degree_heads, code.chunk(QUARTERS, 1), strict=False)], 1)
        degree_error = F.l1_loss(0.05 + 0.35 * raw.sigmoid(), degree_shares(batch, self.problem.undirected))
        return {
            "risk": gamma * self.task.loss(out.logits, batch.y),
            "code_risk": (1 - gamma) * self.task.loss(self.code_head(code), batch.y),
            "degrees": (1 - gamma) * settings.degree_weight * degree_error,
            "cosine": (1 - gamma) * settings.cosine_weight * prototype_similarity(self.prototypes),
        }

    def own_rates(self, progress: Progress) -> dict[str, float]:
        decay = (1 + math.cos(math.pi * progress.epoch / progress.epochs)) / 2
        rates = dict.fromkeys(("encoder", "code_head", "degree_heads"), decay * self.settings.encoder_lr)
        return rates | {"prototypes": decay * self.settings.prototype_lr}

    def traits(self, batch: Batch) -> dict[str, Tensor]:
        return {
            f"Layer {layer}: {name}": share
            for layer, p in enumerate(self._mixture(self.encoder(batch)), 1)
            for name, share in zip(OPERATIONS, p.T, strict=True)
        }

    def _mixture(self, code: Tensor) -> Tensor:
        return thresholded(mixture(code, self.prototypes, self.settings.temperature))

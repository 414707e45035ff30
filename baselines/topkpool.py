"""Gao and Ji 2019, Graph U-Nets, in the form for whole graphs of Cangea et al. 2018.

Paper: https://arxiv.org/abs/1905.05178
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from ..datasets import InputError, Problem
from .core.method import Method, Output
from .core.registry import register
from .core.settings import KINDS, Probability, Settings, setting
from .nn import Encoder, Graphs, Linear, Subgraph


@dataclass(frozen=True)
class CoarseningSettings(Settings):
    """The settings of TopKPool and SAGPool.

    Args:
        kept_nodes: the share of a graph's nodes that each layer hands on.
    """

    presets: ClassVar = {kind: {"virtual_node": False} for kind in KINDS}

    kept_nodes: Probability = setting(0.5, grid=(0.25, 0.5, 0.8))

    def __post_init__(self) -> None:
        if self.virtual_node:
            raise InputError("TopKPool and SAGPool cannot have a virtual node. Set it for the other methods by name.")


def coarsened(coarsening: nn.Module, graphs: Graphs, h: Tensor) -> Subgraph:
    """Each graph's best nodes by one of PyG's pooling layers, with their states gated by their scores."""
    numbers = torch.arange(graphs.edge_index.size(1), device=h.device)
    x, edge_index, edges, batch, nodes, _ = coarsening(h, graphs.edge_index, numbers, graphs.batch)
    ptr = torch.searchsorted(batch, torch.arange(graphs.num_graphs + 1, device=h.device))
    edge_attr = None if graphs.edge_attr is None else graphs.edge_attr[edges]
    return Subgraph(x, edge_index, edge_attr, batch, ptr, graphs.num_graphs, edges, nodes)


@register("topkpool", "TopKPool", version=1)
class TopKPool(Method):
    """After each layer only the nodes with the largest projections stay. The layers' read-outs are summed."""

    settings: CoarseningSettings

    def __init__(self, settings: CoarseningSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        inputs = [problem.node_features] + [settings.width] * (settings.depth - 1)
        self.encoders = nn.ModuleList(Encoder(replace(self.backbone, inputs=each, depth=1)) for each in inputs)
        self.coarsenings = nn.ModuleList(self.new_coarsening() for _ in inputs)
        self.head = Linear(settings.width, self.task.outputs)

    def new_coarsening(self) -> nn.Module:
        """The layer that scores nodes and drops the worst."""
        from torch_geometric.nn import TopKPooling

        return TopKPooling(self.settings.width, self.settings.kept_nodes)

    def forward(self, batch: Batch) -> Output:
        graphs, readouts = batch, []
        for encoder, coarsening in zip(self.encoders, self.coarsenings, strict=True):
            assert isinstance(encoder, Encoder)
            graphs = coarsened(coarsening, graphs, encoder(graphs).relu())
            readouts.append(encoder.pool(graphs.x, graphs))
        embedding = torch.stack(readouts).sum(0)
        return Output(self.head(embedding), embedding)

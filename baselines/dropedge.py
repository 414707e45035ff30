"""Rong et al. 2020, DropEdge: Towards Deep Graph Convolutional Networks on Node Classification."""

from dataclasses import dataclass

import torch
from torch_geometric.data import Batch

from .core.method import Output
from .core.registry import register
from .core.settings import Probability, Settings, setting
from .erm import ERM
from .nn import Graphs, Subgraph, edge_noise


@dataclass(frozen=True)
class DropEdgeSettings(Settings):
    """DropEdge's settings.

    Args:
        dropped_edges: the probability that an edge is missing in a step of training.
    """

    dropped_edges: Probability = setting(0.1, grid=(0.05, 0.1, 0.2, 0.3))


def thinned(graphs: Graphs, probability: float, undirected: bool) -> Subgraph:
    """All the nodes, and each edge unless it is dropped with this probability."""
    edges = (edge_noise(graphs, undirected) >= probability).nonzero().squeeze(1)
    edge_attr = None if graphs.edge_attr is None else graphs.edge_attr.index_select(0, edges)
    nodes, edge_index = torch.arange(len(graphs.x), device=edges.device), graphs.edge_index.index_select(1, edges)
    return Subgraph(graphs.x, edge_index, edge_attr, graphs.batch, graphs.ptr, graphs.num_graphs, edges, nodes)


@register("dropedge", "DropEdge", version=1)
class DropEdge(ERM):
    """ERM on graphs that lose random edges, drawn anew in every step. It predicts from whole graphs."""

    settings: DropEdgeSettings

    def forward(self, batch: Batch) -> Output:
        if self.training:
            batch = thinned(batch, self.settings.dropped_edges, self.problem.undirected)
        return super().forward(batch)

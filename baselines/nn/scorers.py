"""Networks that score edges or nodes from node embeddings."""

import torch
from torch import Tensor, nn

from .graphs import Graphs, edge_graph
from .kernels import Segments, edge_mlp, normalise
from .layers import Dropout, Linear
from .layout import member_edges, member_nodes


class EdgeScorer(nn.Module):
    """An MLP 2d → 4d → 1 on [h_u ‖ h_v]: [nodes, d] -> [edges]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Linear(2 * width, 4 * width)
        self.second = Linear(4 * width, 1)

    def forward(self, graphs: Graphs, h: Tensor) -> Tensor:
        first, second = self.first, self.second
        nodes = member_nodes(graphs)
        edges = member_edges(graphs, nodes)
        return edge_mlp(h, first.weight, first.bias, second.weight, second.bias, graphs.edge_index, nodes, edges)


class NormalisedScorer(nn.Module):
    """The scorer of Miao et al. 2022, with per-graph InstanceNorm, ReLU and dropout on its hidden layers.

    It is 2d → 4d → d → 1 on [h_u ‖ h_v], giving [edges], or with `nodes` d → 2d → d → 1 on h_v, giving [nodes].
    """

    def __init__(self, width: int, dropout: float, nodes: bool = False) -> None:
        super().__init__()
        self.nodes = nodes
        inputs = width if nodes else 2 * width
        self.hidden = nn.ModuleList([Linear(inputs, 2 * inputs), Linear(2 * inputs, width)])
        self.dropout = Dropout(dropout)
        self.output = Linear(width, 1)

    def forward(self, graphs: Graphs, h: Tensor) -> Tensor:
        nodes = member_nodes(graphs)
        if self.nodes:
            return self._score(h, graphs.ptr, nodes)
        graph, order = edge_graph(graphs).sort(stable=True)
        ends = graphs.edge_index.T.index_select(0, order).flatten()
        pairs = h.index_select(0, ends).view(len(order), 2 * h.size(1))
        ptr = torch.searchsorted(graph, torch.arange(len(graphs.ptr), device=h.device))
        scores = self._score(pairs, ptr, member_edges(graphs, nodes))
        return torch.empty_like(scores).index_copy(0, order, scores)

    def _score(self, x: Tensor, ptr: Tensor, members: Segments) -> Tensor:
        graphs = Segments(ptr, len(x))
        for layer in self.hidden:
            x = self.dropout(instance_norm_relu(layer(x, members), graphs), members)
        return self.output(x, members).squeeze(1)


def instance_norm_relu(x: Tensor, graphs: Segments) -> Tensor:
    """Standardise each column within each graph, in training and evaluation alike: [rows, d] -> [rows, d]."""
    ones = x.new_ones(graphs.count, x.size(1))
    return normalise(x, ones, torch.zeros_like(ones), x.new_zeros(graphs.count, 2, x.size(1)), graphs, True, 0.0, True)

"""Six kinds of graph layer side by side, as the search space of Qin et al. 2022."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .graphs import Graphs
from .layers import MLP, Linear

OPERATIONS = ("GCN", "GIN", "GAT", "SAGE", "GraphConv", "MLP")


def receive(messages: Tensor, target: Tensor, nodes: int) -> Tensor:
    """The sum of each node's messages: [edges, …] -> [nodes, …]."""
    return messages.new_zeros(nodes, *messages.shape[1:]).index_add(0, target, messages)


class MixedLayer(nn.Module):
    """Σ_o p_o·op_o(x), each node with its own p. All operations read the same messages m_uv = x_u + e_uv."""

    def __init__(self, width: int, edge_features: int) -> None:
        super().__init__()
        self.bond = Linear(edge_features, width) if edge_features else None
        self.gcn, self.gat = Linear(width, width), Linear(width, width)
        self.attention = nn.Parameter(nn.init.xavier_uniform_(torch.empty(2, width)))  # for a message, and its target
        self.gin, self.mlp = MLP(width, width, width), MLP(width, width, width)
        self.sage, self.graph_conv = Linear(2 * width, width), Linear(2 * width, width)

    def forward(self, graphs: Graphs, x: Tensor, p: Tensor) -> Tensor:
        """x [nodes, width], p [nodes, operations] -> [nodes, width]"""
        first, *rest = (share * out for share, out in zip(p.split(1, 1), self.each(graphs, x), strict=True))
        return sum(rest, first)

    def each(self, graphs: Graphs, x: Tensor) -> list[Tensor]:
        """In the order of OPERATIONS. GCN and GAT count a node among its own neighbours."""
        source, target = graphs.edge_index
        messages = x.index_select(0, source)
        messages = messages + self.bond(graphs.edge_attr) if self.bond else messages
        total, degree = receive(messages, target, len(x)), receive(x.new_ones(len(target), 1), target, len(x))
        scale = (degree + 1).rsqrt()
        smoothed = scale * (scale * x).index_add(0, target, scale[source] * messages)
        return [
            self.gcn(smoothed),
            self.gin(x + total),
            self.gat(self._attend(x, messages, target)),
            self.sage(torch.cat([x, total / degree.clamp(min=1)], 1)),
            self.graph_conv(torch.cat([x, total], 1)),
            self.mlp(x),
        ]

    def _attend(self, x: Tensor, messages: Tensor, target: Tensor) -> Tensor:
        for_message, for_target = self.attention
        asking = x @ for_target
        to_self = F.leaky_relu(x @ for_message + asking, 0.2)
        others = F.leaky_relu(messages @ for_message + asking.index_select(0, target), 0.2)
        peak = to_self.detach().scatter_reduce(0, target, others.detach(), "amax")
        to_self, others = (to_self - peak).exp().unsqueeze(1), (others - peak[target]).exp().unsqueeze(1)
        return (to_self * x).index_add(0, target, others * messages) / to_self.index_add(0, target, others)

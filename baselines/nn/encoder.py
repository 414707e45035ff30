"""The GCN and GIN encoders, as in Chen et al. 2022."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from .graphs import Graphs, member_edges, member_nodes
from .kernels import Segments, gcn_aggregate, gin_aggregate, pool
from .layers import MLP, BatchNorm, Dropout, Linear


class Neighbourhood:
    """What the layers of one pass share."""

    def __init__(self, graphs: Graphs, edge_weight: Tensor | None, like: Tensor, members: int = 1) -> None:
        self.graphs = graphs
        self.edge_index = graphs.edge_index
        self.nodes = member_nodes(graphs, members)
        self.nothing = like.new_empty(0, 0)
        self.weight = like.new_empty(0) if edge_weight is None else edge_weight

    @cached_property
    def edges(self) -> Segments:
        return member_edges(self.graphs, self.nodes)

    @cached_property
    def scale(self) -> Tensor:
        """1/√D, where D is 1 + the unweighted out-degree: [nodes]."""
        source = self.edge_index[0]
        degree = self.nothing.new_ones(self.nodes.rows)
        return degree.scatter_add_(0, source, degree.new_ones(len(source))).rsqrt_()

    def embed_edges(self, bond: Linear | None) -> Tensor:
        return self.nothing if bond is None else bond(self.graphs.edge_attr, self.edges)


class GCNLayer(nn.Module):
    """Kipf and Welling 2017. With x = W·h + b: Σ_u w_uv·ReLU(x_u + e_uv)/√(D_u·D_v) + ReLU(x_v + c)/D_v."""

    def __init__(self, width: int, edge_features: int) -> None:
        super().__init__()
        self.linear = Linear(width, width)
        self.root = nn.Parameter(torch.randn(1, width))
        self.bond = Linear(edge_features, width) if edge_features else None

    def forward(self, h: Tensor, around: Neighbourhood) -> Tensor:
        x, e = self.linear(h, around.nodes), around.embed_edges(self.bond)
        return gcn_aggregate(x, e, around.weight, self.root, around.edge_index, around.scale, around.nodes)


class GINLayer(nn.Module):
    """Xu et al. 2019: MLP((1 + ε)·h_v + Σ_u w_uv·ReLU(h_u + e_uv))."""

    def __init__(self, width: int, edge_features: int) -> None:
        super().__init__()
        self.mlp = MLP(width, 2 * width, width, norm=True)
        self.eps = nn.Parameter(torch.zeros(1, 1))
        self.bond = Linear(edge_features, width) if edge_features else None

    def forward(self, h: Tensor, around: Neighbourhood) -> Tensor:
        e = around.embed_edges(self.bond)
        return self.mlp(gin_aggregate(h, e, around.weight, self.eps, around.edge_index, around.nodes), around.nodes)


LAYERS = {"gcn": GCNLayer, "gin": GINLayer}


@dataclass(frozen=True)
class Backbone:
    inputs: int
    edge_features: int
    layer: str
    depth: int
    width: int
    dropout: float
    pooling: str


class Encoder(nn.Module):
    """A linear input layer, then `depth` times: convolution, BatchNorm, ReLU (not on the last) and dropout."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.width, self.pooling = backbone.width, backbone.pooling
        layers = range(1, backbone.depth + 1)
        self.input = Linear(backbone.inputs, self.width)
        self.layers = nn.ModuleList(LAYERS[backbone.layer](self.width, backbone.edge_features) for _ in layers)
        self.norms = nn.ModuleList(BatchNorm(self.width, relu=layer < backbone.depth) for layer in layers)
        self.dropout = Dropout(backbone.dropout)

    def forward(self, graphs: Graphs, edge_weight: Tensor | None = None, x: Tensor | None = None) -> Tensor:
        """Node embeddings, [nodes, width]. `edge_weight` [edges] multiplies messages; `x` replaces the features."""
        x = graphs.x if x is None else x
        around = Neighbourhood(graphs, edge_weight, x, len(self.input.weight))
        h = self.input(x, around.nodes)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            h = self.dropout(norm(layer(h, around), around.nodes))
        return h

    def pool(self, h: Tensor, graphs: Graphs) -> Tensor:
        """[nodes, width] -> [graphs, width]"""
        return pool(h, graphs.batch, graphs.num_graphs, self.pooling)

    def pooled(self, graphs: Graphs, edge_weight: Tensor | None = None, x: Tensor | None = None) -> Tensor:
        """Graph embeddings, [graphs, width]."""
        return self.pool(self(graphs, edge_weight, x), graphs)

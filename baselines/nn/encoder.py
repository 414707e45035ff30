"""The GCN and GIN encoders, as in Chen et al. 2022."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor, nn

from .graphs import Graphs
from .kernels import Segments, gcn_aggregate, gcn_stack, gin_aggregate, layer_by_layer, pool
from .layers import MLP, BatchNorm, Dropout, Linear, Normalising
from .layout import MemberAxis, member_edges, member_nodes


class Neighbourhood:
    """What the layers of one pass share."""

    def __init__(self, graphs: Graphs, edge_weight: Tensor | None, like: Tensor) -> None:
        self.graphs = graphs
        self.edge_index, self.edge_attr, self.edge_weight = graphs.edge_index, graphs.edge_attr, edge_weight
        self.nodes = member_nodes(graphs)
        self.nothing = like.new_empty(0, 0)
        self.weight = like.new_empty(0) if edge_weight is None else edge_weight

    @cached_property
    def edges(self) -> Segments:
        """Where each member's edges start."""
        return member_edges(self.graphs, self.nodes)

    @cached_property
    def scale(self) -> Tensor:
        """1/√D, where D is 1 + the unweighted out-degree: [nodes]."""
        source = self.edge_index[0]
        degree = self.nothing.new_ones(self.nodes.rows)
        return degree.scatter_add_(0, source, degree.new_ones(len(source))).rsqrt_()

    def embed_edges(self, bond: nn.Module | None) -> Tensor:
        """`bond` applied to the edge features, [edges, width], or an empty tensor without it."""
        return self.nothing if bond is None else bond(self.edge_attr, self.edges)


class GCNLayer(MemberAxis):
    """Kipf and Welling 2017. With x = W·h + b: Σ_u w_uv·ReLU(x_u + e_uv)/√(D_u·D_v) + ReLU(x_v + c)/D_v."""

    def __init__(self, width: int, edge_features: int) -> None:
        super().__init__()
        self.linear = Linear(width, width)
        self.root = nn.Parameter(torch.randn(1, width))
        self.bond = Linear(edge_features, width) if edge_features else None

    def forward(self, h: Tensor, around: Neighbourhood) -> Tensor:
        x, e = self.linear(h, around.nodes), around.embed_edges(self.bond)
        return gcn_aggregate(x, e, around.weight, self.root, around.edge_index, around.scale, around.nodes)


class GINLayer(MemberAxis):
    """Xu et al. 2019: MLP((1 + ε)·h_v + Σ_u w_uv·ReLU(h_u + e_uv))."""

    def __init__(self, width: int, edge_features: int) -> None:
        super().__init__()
        self.mlp = MLP(width, 2 * width, width, norm=True)
        self.eps = nn.Parameter(torch.zeros(1, 1))
        self.bond = Linear(edge_features, width) if edge_features else None

    def forward(self, h: Tensor, around: Neighbourhood) -> Tensor:
        e = around.embed_edges(self.bond)
        return self.mlp(gin_aggregate(h, e, around.weight, self.eps, around.edge_index, around.nodes), around.nodes)


LAYERS: dict[str, Callable[[int, int], nn.Module]] = {"gcn": GCNLayer, "gin": GINLayer}  # users may register more


@dataclass(frozen=True)
class Backbone:
    """The shape of a data set's GNN. `Encoder(backbone)` builds one, and `dataclasses.replace` varies it."""

    inputs: int
    edge_features: int
    layer: str
    depth: int
    width: int
    dropout: float
    pooling: str


class Stack(nn.Module):
    """`depth` times: convolution, BatchNorm, ReLU (not on the last) and dropout."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        layers, width = range(1, backbone.depth + 1), backbone.width
        self.layers = nn.ModuleList(LAYERS[backbone.layer](width, backbone.edge_features) for _ in layers)
        self.norms = nn.ModuleList(BatchNorm(width, relu=layer < backbone.depth) for layer in layers)

    def forward(self, h: Tensor, around: Neighbourhood, dropout: Dropout) -> Tensor:
        for layer, norm in zip(self.layers, self.norms, strict=True):
            h = dropout(norm(layer(h, around), around.nodes), around.nodes)
        return h


class GCNStack(Normalising):
    """A `Stack` of `GCNLayer`, with its parameters packed into two tensors for one kernel to run."""

    def __init__(self, backbone: Backbone) -> None:
        depth, width, edge_features = backbone.depth, backbone.width, backbone.edge_features
        super().__init__(depth, width)
        layers = [GCNLayer(width, edge_features) for _ in range(depth)]
        norm = BatchNorm(width)
        vectors = [torch.stack([layer.linear.bias, layer.root, norm.weight, norm.bias], 1) for layer in layers]
        self.weight = nn.Parameter(torch.stack([layer.linear.weight for layer in layers], 1).detach())
        self.vectors = nn.Parameter(torch.stack(vectors, 1).detach())
        self.bonds = nn.ModuleList(layer.bond for layer in layers if layer.bond)

    def forward(self, h: Tensor, around: Neighbourhood, dropout: Dropout) -> Tensor:
        tensors = h, around.weight, self.weight, self.vectors, self.running, around.edge_index, around.scale
        if not (self.bonds or dropout.active):
            return gcn_stack(*tensors, around.nodes, self.training, self.momentum)
        edge_terms = [around.embed_edges(bond) for bond in self.bonds]
        drop = partial(dropout, members=around.nodes)
        return layer_by_layer(*tensors, around.nodes, self.training, self.momentum, edge_terms, drop)


class Encoder(nn.Module):
    """A GNN: a linear input layer, then convolutions, each with BatchNorm, ReLU (not on the last) and dropout.

    Args:
        backbone: its layer type, depth, width, dropout and pooling, and the numbers of features.

    Shapes:
        `encoder(batch)` gives [nodes, width], and `encoder.pooled(batch)` gives [graphs, width]. Both take an
        `edge_weight` [edges], which multiplies the messages.
    """

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.width, self.pooling = backbone.width, backbone.pooling
        self.input = Linear(backbone.inputs, self.width)
        self.stack = (GCNStack if backbone.layer == "gcn" else Stack)(backbone)
        self.dropout = Dropout(backbone.dropout)

    def forward(self, graphs: Graphs, edge_weight: Tensor | None = None, x: Tensor | None = None) -> Tensor:
        """Node embeddings, [nodes, width]. `edge_weight` [edges] multiplies messages; `x` replaces the features."""
        x = graphs.x if x is None else x
        around = Neighbourhood(graphs, edge_weight, x)
        return self.stack(self.input(x, around.nodes), around, self.dropout)

    def pool(self, h: Tensor, graphs: Graphs) -> Tensor:
        """[nodes, width] -> [graphs, width]"""
        return pool(h, graphs.batch, graphs.num_graphs, self.pooling)

    def pooled(self, graphs: Graphs, edge_weight: Tensor | None = None, x: Tensor | None = None) -> Tensor:
        """Graph embeddings, [graphs, width]."""
        return self.pool(self(graphs, edge_weight, x), graphs)

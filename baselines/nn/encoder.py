"""The encoder of Chen et al. 2022, with its GCN and GIN layers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from ...datasets import GraphSet, InputError
from .graphs import Graphs
from .kernels import Segments, gcn_aggregate, gcn_stack, gin_aggregate, layer_by_layer, pool
from .layers import MLP, BatchNorm, Dropout, Linear, Normalising
from .layout import MemberAxis, member_edges, member_nodes
from .pyg_layers import PYG_LAYERS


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


Layer = Callable[[int, int], nn.Module]  # from the width and the number of edge features
LAYERS: dict[str, Layer] = {"gcn": GCNLayer, "gin": GINLayer, **PYG_LAYERS}  # users may register more


def require_edge_weights(name: str, who: str) -> None:
    """Refuse a layer through which no edge weight could act or be learnt."""
    if not _reads_edge_weights(LAYERS[name]):
        raise InputError(
            f"layer={name} ignores edge weights, which {who} needs. Choose gcn, gin, graphconv or leconv for it."
        )


@cache
def _reads_edge_weights(layer: Layer) -> bool:
    """It is tried on a small graph, so that a user's layer need not say."""
    if layer in (GCNLayer, GINLayer):
        return True
    width = 48  # which most numbers of heads divide
    with torch.random.fork_rng(devices=[]), torch.device("cpu"), torch.enable_grad():
        path = {"x": torch.randn(3, width), "edge_index": [[0, 1, 1, 2], [1, 0, 2, 1]], "edge_attr": torch.ones(4, 1)}
        graphs, weight = GraphSet.from_graphs([path]).batch([0]), torch.ones(4, requires_grad=True)
        h = layer(width, 1).eval()(graphs.x, Neighbourhood(graphs, weight, graphs.x))
        return h.requires_grad and torch.autograd.grad(h.sum(), weight, allow_unused=True)[0] is not None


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
    virtual_node: bool = False
    batch_norm: bool = True


class VirtualNode(nn.Module):
    """One update of a node that is joined to all of a graph's (Gilmer et al. 2017): v ← MLP(v + Σ_u h_u)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mlp, self.norm = MLP(width, 2 * width, width, norm=True), BatchNorm(width, relu=True)

    def forward(self, virtual: Tensor | float, h: Tensor, graphs: Graphs) -> Tensor:
        """[graphs, width] or 0, [nodes, width] -> [graphs, width]"""
        return self.norm(self.mlp(virtual + pool(h, graphs.batch, graphs.num_graphs, "sum")))


class Activation(nn.Module):
    """What is left of `BatchNorm` in a backbone without it."""

    def __init__(self, width: int, relu: bool) -> None:
        super().__init__()
        self.relu = relu

    def forward(self, x: Tensor, members: Segments) -> Tensor:
        return x.relu() if self.relu else x


class Stack(nn.Module):
    """`depth` times: convolution, BatchNorm, ReLU (not on the last) and dropout.

    A virtual node reads each layer's input, and is added to every node before the next layer.
    """

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        layers, width = range(1, backbone.depth + 1), backbone.width
        norm = BatchNorm if backbone.batch_norm else Activation
        self.layers = nn.ModuleList(LAYERS[backbone.layer](width, backbone.edge_features) for _ in layers)
        self.norms = nn.ModuleList(norm(width, relu=layer < backbone.depth) for layer in layers)
        self.virtual = nn.ModuleList(VirtualNode(width) for _ in layers[1:] if backbone.virtual_node)

    def forward(self, h: Tensor, around: Neighbourhood, dropout: Dropout) -> Tensor:
        virtual: Any = 0.0
        for number, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            before, h = h, dropout(norm(layer(h, around), around.nodes), around.nodes)
            if number < len(self.virtual):
                virtual = dropout(self.virtual[number](virtual, before, around.graphs))
                h = h + virtual.index_select(0, around.graphs.batch)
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
        self.width, self.pooling, self.layer = backbone.width, backbone.pooling, backbone.layer
        self.input = Linear(backbone.inputs, self.width)
        is_plain_gcn = backbone.layer == "gcn" and backbone.batch_norm and not backbone.virtual_node
        self.stack = GCNStack(backbone) if is_plain_gcn else Stack(backbone)
        self.dropout = Dropout(backbone.dropout)

    def forward(self, graphs: Graphs, edge_weight: Tensor | None = None, x: Tensor | None = None) -> Tensor:
        """Node embeddings, [nodes, width]. `edge_weight` [edges] multiplies messages; `x` replaces the features."""
        if edge_weight is not None:
            require_edge_weights(self.layer, "this method")
        x = graphs.x if x is None else x
        around = Neighbourhood(graphs, edge_weight, x)
        return self.stack(self.input(x, around.nodes), around, self.dropout)

    def pool(self, h: Tensor, graphs: Graphs) -> Tensor:
        """[nodes, width] -> [graphs, width]"""
        return pool(h, graphs.batch, graphs.num_graphs, self.pooling)

    def pooled(self, graphs: Graphs, edge_weight: Tensor | None = None, x: Tensor | None = None) -> Tensor:
        """Graph embeddings, [graphs, width]."""
        return self.pool(self(graphs, edge_weight, x), graphs)

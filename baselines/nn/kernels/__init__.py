"""Each kernel has a plain-PyTorch reference and, for float32 on a CPU, a compiled twin that tests hold to it."""

from .aggregate import gcn_aggregate, gin_aggregate
from .attend import pair_dots, pair_softmax, pair_sums
from .bridge import Segments, reference_kernels
from .edge_mlp import edge_mlp
from .gcn_stack import gcn_stack, layer_by_layer
from .linear import linear
from .normalise import normalise
from .pool import pool
from .select import induce, top_edges

__all__ = [
    "Segments",
    "edge_mlp",
    "gcn_aggregate",
    "gcn_stack",
    "gin_aggregate",
    "induce",
    "layer_by_layer",
    "linear",
    "normalise",
    "pair_dots",
    "pair_softmax",
    "pair_sums",
    "pool",
    "reference_kernels",
    "top_edges",
]

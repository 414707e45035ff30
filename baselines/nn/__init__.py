"""Encoders, edge scorers and the top-r split. They know tensors only."""

from .encoder import LAYERS, Backbone, Encoder, Neighbourhood
from .graphs import Graphs, Subgraph, both_ways, edge_graph, reverse_edges, subgraph, top_r
from .kernels import pool, reference_kernels
from .layers import MLP, BatchNorm, Dropout, Linear, batch_norms, estimate_statistics, momentum
from .layout import drawn, shuffled
from .masks import edge_noise, hard_mask
from .scorers import EdgeScorer, NormalisedScorer

__all__ = [
    "LAYERS",
    "MLP",
    "Backbone",
    "BatchNorm",
    "Dropout",
    "EdgeScorer",
    "Encoder",
    "Graphs",
    "Linear",
    "Neighbourhood",
    "NormalisedScorer",
    "Subgraph",
    "batch_norms",
    "both_ways",
    "drawn",
    "edge_graph",
    "edge_noise",
    "estimate_statistics",
    "hard_mask",
    "momentum",
    "pool",
    "reference_kernels",
    "reverse_edges",
    "shuffled",
    "subgraph",
    "top_r",
]

"""Random choices of edges, in which both directions of an undirected edge go together."""

import torch
from torch import Tensor

from .graphs import Graphs, reverse_edges
from .layout import drawn

GUARD = 1e-6


def edge_noise(graphs: Graphs, undirected: bool) -> Tensor:
    """A uniform number in [0, 1) for each edge: [edges]."""
    noise = drawn(torch.rand_like, graphs.x.new_empty(graphs.edge_index.size(1)))
    if not undirected:
        return noise
    reverse = reverse_edges(graphs.edge_index, len(graphs.batch))
    return noise.index_select(0, reverse.minimum(torch.arange(len(noise), device=noise.device)))


def hard_mask(scores: Tensor, noise: Tensor, temperature: float) -> Tensor:
    """1 with the probability σ(s) and else 0, with the gradient of σ((s + logit noise)/τ) (Jang et al. 2017).

    [edges], uniform [edges] -> [edges]
    """
    soft = ((scores + noise.logit(GUARD)) / temperature).sigmoid()
    return (soft > 0.5) + (soft - soft.detach())

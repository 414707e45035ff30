"""SuGAr's sampler: each member's own thinned copy of the training graphs."""

import numpy as np
import torch
from torch import Tensor

from ...datasets import GraphSet
from ..nn import edge_graph, reverse_edges
from ..nn.kernels import top_edges


def sample_edges(train: GraphSet, members: int, rho: float, shared: bool, undirected: bool) -> Tensor:
    """⌊ρ·|E|⌋ edges of every graph, and at least one, for each member: boolean [members, edges].

    With `shared`, a member keeps the same positions of the edge list in all graphs with equally many edges.
    Both directions of an undirected edge count as one edge.
    """
    graphs = train.with_fields(x=train.fields["x"][:, :0]).only().to("cpu").batch(np.arange(len(train)))
    number = torch.arange(graphs.num_edges)
    leader = torch.minimum(number, reverse_edges(graphs.edge_index, len(graphs.batch))) if undirected else number
    leads = leader == number
    graph = edge_graph(graphs)[leads]

    counts = torch.bincount(graph, minlength=len(train))
    quota = (counts.double() * rho + 1e-9).floor().long().clamp(min=1)
    draw = torch.arange(len(graph))  # which random number an edge gets
    if shared:
        sizes, size_of = counts.unique(return_inverse=True)
        draw += ((sizes.cumsum(0) - sizes)[size_of] - (counts.cumsum(0) - counts))[graph]
    kept = torch.stack([top_edges(torch.rand(len(graph))[draw], graph, quota)[0] for _ in range(members)])
    return kept[:, (leads.cumsum(0) - 1)[leader]].to(train.device)

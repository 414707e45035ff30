"""Random views of a batch's graphs, for contrastive learning (You et al. 2020)."""

import torch
from torch import Tensor

from .graphs import Graphs, Subgraph, edge_graph, reverse_edges
from .kernels import top_edges

DROP_NODES, REWIRE_EDGES, MASK_FEATURES, CROP = range(4)


def augmented(graphs: Graphs, kinds: Tensor, share: float, undirected: bool) -> Subgraph:
    """Graph g has ⌊share⌋ of its nodes or edges altered, in the way kinds[g]. Cropping drops those farthest out."""
    kind = kinds.index_select(0, graphs.batch)
    scores = torch.rand(len(kind), device=kind.device) + (kind == CROP) * _hops_from_a_random_node(graphs)
    hit = top_edges(scores, graphs.batch, _quota(graphs.ptr.diff(), share))[0]
    x = graphs.x * ~(hit & (kind == MASK_FEATURES)).unsqueeze(1)
    edge_index = _rewired(graphs, kinds == REWIRE_EDGES, share, undirected)

    stays = ~(hit & ((kind == DROP_NODES) | (kind == CROP)))
    nodes, edges = stays.nonzero().squeeze(1), stays[edge_index].all(0).nonzero().squeeze(1)
    edge_index = (stays.cumsum(0) - 1)[edge_index[:, edges]]
    edge_attr = None if graphs.edge_attr is None else graphs.edge_attr[edges]
    ptr = torch.searchsorted(nodes, graphs.ptr)
    return Subgraph(x[nodes], edge_index, edge_attr, graphs.batch[nodes], ptr, graphs.num_graphs, edges, nodes)


def _quota(sizes: Tensor, share: float) -> Tensor:
    return (sizes.double() * share + 1e-9).long()


def _random_nodes(graphs: Graphs, graph: Tensor) -> Tensor:
    """For each number in `graph`, a node of that graph."""
    draws = torch.rand(graph.shape, dtype=torch.float64, device=graph.device)
    return graphs.ptr[graph] + (draws * graphs.ptr.diff()[graph]).long()


def _hops_from_a_random_node(graphs: Graphs) -> Tensor:
    """Along edges in either direction; a node out of reach is the farthest: [nodes]."""
    source, target = torch.cat([graphs.edge_index, graphs.edge_index.flip(0)], 1)
    hops = torch.full_like(graphs.batch, len(graphs.batch))
    hops[_random_nodes(graphs, torch.arange(graphs.num_graphs, device=hops.device))] = 0
    while not torch.equal(hops, nearer := hops.scatter_reduce(0, target, hops.index_select(0, source) + 1, "amin")):
        hops = nearer
    return hops


def _rewired(graphs: Graphs, chosen: Tensor, share: float, undirected: bool) -> Tensor:
    """In the `chosen` graphs some edges get new ends. Both directions of an undirected edge move together."""
    graph = edge_graph(graphs)
    number = torch.arange(len(graph), device=graph.device)
    leader = torch.minimum(number, reverse_edges(graphs.edge_index, len(graphs.batch))) if undirected else number
    leads = leader == number
    sizes = torch.zeros_like(graphs.ptr[1:]).index_add_(0, graph, leads.long())
    moves = top_edges(torch.rand(len(graph), device=graph.device) + leads, graph, _quota(sizes * chosen, share))[0]
    ends = _random_nodes(graphs, graph.expand(2, -1))[:, leader]
    return torch.where(moves[leader], torch.where(leads, ends, ends.flip(0)), graphs.edge_index)

"""Snapshots of one set of nodes, and pairs of nodes that are not linked."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.graphs import GraphSet


@dataclass(frozen=True)
class Series:
    """One graph over time: the same nodes, with other features and links in each snapshot."""

    x: Tensor  # [snapshots, nodes, features]
    links: Sequence[Tensor]  # for each snapshot [2, links], every link once and from its lower node

    def split(self, first: int, end: int) -> GraphSet:
        """The snapshots before `end`, of which those from `first` on are predicted and the others are their past."""
        return GraphSet.from_graphs(
            {"x": self.x[t], "edge_index": torch.cat([links, links.flip(0)], 1), "y": int(t >= first)}
            for t, links in enumerate(self.links[:end])
        )

    @classmethod
    def of(cls, split: GraphSet) -> "Series":
        """The snapshots of a split that `split` made."""
        edges = split.fields["edge_index"].split(split.edge_counts.tolist())
        return cls(
            split.fields["x"].unflatten(0, (len(split), -1)),
            [both_ways[: len(both_ways) // 2].T for both_ways in edges],
        )


def distinct_links(edges: Tensor) -> Tensor:
    """Each linked pair once, without self-loops: [2, edges] -> [2, links]."""
    return edges[:, edges[0] != edges[1]].sort(0).values.unique(dim=1)


def non_links(links: Tensor, count: int, nodes: int, first_side: int, generator: torch.Generator) -> Tensor:
    """`count` uniform draws of pairs that `links` lacks, across the sides if there are two: [2, count], on the CPU."""
    taken, found = (links[0] * nodes + links[1]).cpu(), torch.empty(2, 0, dtype=torch.long, device="cpu")
    if len(taken) >= (first_side * (nodes - first_side) or nodes * (nodes - 1) // 2):
        raise InputError("A snapshot links every pair of nodes, so it has no pair to serve as a negative. Remove it.")
    while found.size(1) < count:
        ends = ((0, first_side or nodes), (first_side, nodes))
        drawn = torch.stack([torch.randint(*end, (count,), generator=generator, device="cpu") for end in ends])
        low, high = drawn = drawn.sort(0).values
        found = torch.cat([found, drawn[:, (low != high) & ~torch.isin(low * nodes + high, taken)]], 1)
    return found[:, :count]

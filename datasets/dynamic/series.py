"""Snapshots of one set of nodes, and pairs of nodes that are not linked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.graphs import GraphSet

LINK, LINKED_PAIR, UNLINKED_PAIR = range(3)  # what an edge of a split is, where a file has stored pairs
ROLE = "edge_role"


@dataclass(frozen=True)
class Series:
    """One graph over time: the same nodes, with other features and links in each snapshot."""

    x: Tensor  # [snapshots, nodes, features]
    links: Sequence[Tensor]  # for each snapshot [2, links], every link once and from its lower node
    # For each snapshot, the linked and the unlinked pairs that a published file says to score, [2, pairs] each.
    pairs: Sequence[tuple[Tensor, Tensor]] | None = None

    def split(self, first: int, end: int) -> GraphSet:
        """The snapshots before `end`, of which those from `first` on are predicted and the others are their past."""
        return GraphSet.from_graphs(self._snapshot(t, is_wanted=t >= first) for t in range(end))

    def _snapshot(self, t: int, is_wanted: bool) -> dict[str, Any]:
        """One that has nothing to score is not predicted."""
        parts = [self.links[t], *(self.pairs[t] if self.pairs else ())]
        ends, is_predicted = torch.cat(parts, 1), is_wanted and all(part.numel() for part in parts)
        graph = {"x": self.x[t], "edge_index": torch.cat([ends, ends.flip(0)], 1), "y": int(is_predicted)}
        if self.pairs:
            graph[ROLE] = torch.cat([torch.full_like(part[0], role) for role, part in enumerate(parts)]).repeat(2)
        return graph

    @classmethod
    def of(cls, split: GraphSet) -> "Series":
        """The snapshots of a split that `split` made."""

        def one_way(name: str) -> list[Tensor]:
            return [both[: len(both) // 2] for both in split.fields[name].split(split.edge_counts.tolist())]

        x, edges = split.fields["x"].unflatten(0, (len(split), -1)), one_way("edge_index")
        if ROLE not in split.fields:
            return cls(x, [ends.T for ends in edges])
        links, linked, unlinked = (
            [ends[roles == role].T for ends, roles in zip(edges, one_way(ROLE), strict=True)]
            for role in (LINK, LINKED_PAIR, UNLINKED_PAIR)
        )
        return cls(x, links, list(zip(linked, unlinked, strict=True)))


def distinct_links(edges: Tensor) -> Tensor:
    """Each linked pair once, without self-loops: [2, edges] -> [2, links]."""
    links = edges[:, edges[0] != edges[1]].sort(0).values
    return links.unique(dim=1) if links.numel() else links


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

"""Whose rows are whose while several models run as one.

The parameters and buffers of our layers have a leading member axis, of length 1 in an ordinary model. Concatenating
models along it gives a *stacked* model, which runs the same code once on all their graphs. Outside `stacked`, every
function here is what a single model expects.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn

from .graphs import Graphs
from .kernels import Segments

LEVELS = ("graphs", "nodes", "edges")


class CannotStackError(Exception):
    """Running on would mix the members, so they must run apart."""


class MemberAxis(nn.Module):
    """A layer whose own parameters and buffers have the member axis."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A batch that holds one run of graphs for each member."""

    batch: Graphs
    graphs: Segments
    nodes: Segments
    edges: Segments
    # The members of a job follow one another. For each job: how many, and a block in which its generator is in use.
    jobs: Sequence[tuple[int, AbstractContextManager[None]]]
    seen: dict[Hashable, set[str]]  # the levels that each reader's rows have had in earlier batches

    def level_of(self, x: Tensor, reader: Hashable) -> str:
        """Whether `x` has a row for each graph, node or edge. If two counts tie, what `reader` had before decides."""
        levels = [level for level in LEVELS if x.dim() and getattr(self, level).rows == len(x)]
        if len(levels) == 1:
            self.seen.setdefault(reader, set()).add(levels[0])
            return levels[0]
        before = self.seen.get(reader, set())
        if len({getattr(self, level).counts for level in levels}) == 1:
            return levels[0]
        if len(before) == 1 and before <= set(levels):
            return next(iter(before))
        raise CannotStackError(f"It is not clear whose rows a tensor of the shape {tuple(x.shape)} has.")


_layout: ContextVar[Layout | None] = ContextVar("layout", default=None)


@contextmanager
def stacked(layout: Layout) -> Iterator[None]:
    """Inside this block, layers give each member its own rows of `layout.batch`."""
    token = _layout.set(layout)
    try:
        yield
    finally:
        _layout.reset(token)


def member_rows(x: Tensor, reader: Hashable) -> Segments:
    """Where each member's rows of `x` start, if it has one for each of the batch's graphs, nodes or edges."""
    layout = _layout.get()
    return Segments.whole(x) if layout is None else getattr(layout, layout.level_of(x, reader))


def member_nodes(graphs: Graphs) -> Segments:
    """Where each member's nodes start, in the batch or in a part of its graphs."""
    layout = _layout.get()
    if layout is None:
        return Segments.whole(graphs.batch)
    if graphs is layout.batch:
        return layout.nodes
    if graphs.num_graphs != layout.graphs.rows:
        raise CannotStackError("These graphs are not those of the batch.")
    return Segments(graphs.ptr.index_select(0, layout.graphs.ptr), len(graphs.batch))


def member_edges(graphs: Graphs, nodes: Segments) -> Segments:
    """Where each member's edges start, given where its nodes do."""
    layout, sources = _layout.get(), graphs.edge_index[0]
    if layout is None:
        return Segments.whole(sources)
    if graphs is layout.batch:
        return layout.edges
    # The sources are not sorted, but they are grouped by member, which is all that this search needs.
    return Segments(torch.searchsorted(sources.contiguous(), nodes.ptr), len(sources))


def drawn(draw: Callable[[Tensor], Tensor], x: Tensor, members: Segments | None = None) -> Tensor:
    """`draw(x)`, such as `torch.rand_like`. In a stack, each job draws for its own rows from its own generator."""
    layout = _layout.get()
    if layout is None:
        return draw(x)
    if len(layout.jobs) == 1:
        with layout.jobs[0][1]:
            return draw(x)
    counts = (members or member_rows(x, draw)).counts
    bounds = pairwise(accumulate((size for size, _ in layout.jobs), initial=0))
    parts = []
    for rows, (_, generator) in zip(x.detach().split([sum(counts[a:b]) for a, b in bounds]), layout.jobs, strict=True):
        with generator:
            parts.append(draw(rows))
    return torch.cat(parts)


def shuffled(x: Tensor) -> Tensor:
    """The rows of a model's graphs in a random order: [graphs, …] -> [graphs, …]."""
    layout = _layout.get()
    if layout is None:
        return x.index_select(0, torch.randperm(len(x), device=x.device))
    graphs, orders = layout.graphs, []
    counts = iter(graphs.counts)
    for size, generator in layout.jobs:
        with generator:
            orders += [torch.randperm(next(counts), device=x.device) for _ in range(size)]
    return x.index_select(0, torch.cat(orders) + graphs.ptr.index_select(0, graphs.index))

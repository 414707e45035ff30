"""The batches of a stack: every member's graphs, one run after another."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Batch

from ....baselines.nn.kernels import Segments
from ....baselines.nn.layout import CannotStackError, Layout
from ....datasets import GraphSet
from ....datasets.core.graphs import keep_edges
from ..team import Step, Team


@dataclass(frozen=True)
class Supplied:
    """A stack's batch. Where its teams thin their graphs, it also says which of the whole graphs' edges it has."""

    layout: Layout
    graph_fields: dict[str, Tensor]
    kept: Tensor | None = None  # boolean [edges of the whole graphs]
    places: Tensor | None = None  # [edges] the numbers of those


class LazyBatch:
    """Stands for a batch, which is gathered only if a loss reads more of it than these fields."""

    def __init__(self, gather: Callable[[], Batch], **fields: Any) -> None:
        vars(self).update(fields, _gather=gather)

    @cached_property
    def _batch(self) -> Batch:
        return self._gather()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __getitem__(self, name: Any) -> Any:
        return self._batch[name]

    def __contains__(self, name: str) -> bool:
        return name in self._batch


class Supply:
    """The training graphs of several teams. Those that share their nodes and edges are held once."""

    def __init__(self, teams: Sequence[Team]) -> None:
        if len({(*team.train.fields, team.kept is None) for team in teams}) > 1:
            raise CannotStackError("The jobs' graphs have different fields.")
        self.jobs = [(len(team.members), team.draws) for team in teams]
        self.seen: dict[Hashable, set[str]] = {}

        structures = {_identity(team.train): _structure(team.train) for team in teams}
        parts = list(structures.values())
        self.graphs = parts[0] if len(parts) == 1 else GraphSet.concatenate(parts)
        starts = dict(zip(structures, _starts([len(part) for part in parts]), strict=True))
        self.graph_starts = [starts[_identity(team.train)] for team in teams]

        fields = [team.train.graph_fields for team in teams]
        self.graph_fields = {name: torch.cat([each[name] for each in fields]) for name in fields[0]}
        self.field_starts = _starts([len(team.train) for team in teams])
        self.masks = None if teams[0].kept is None else _Masks(teams)

    def batch(self, steps: Sequence[Step]) -> Supplied:
        """For each team, the graphs of its step."""
        ids = np.concatenate([step.ids.ravel() + start for step, start in zip(steps, self.graph_starts, strict=True)])
        rows = np.concatenate([step.ids.ravel() + start for step, start in zip(steps, self.field_starts, strict=True)])
        batch, edge_counts, kept, places = self.graphs.batch(ids), self.graphs.edge_counts[ids], None, None
        if self.masks:
            kept, edge_counts = self.masks.select(steps)
            places = kept.nonzero().squeeze(1)
            batch = keep_edges(batch, places)
        index = torch.from_numpy(rows).to(self.graphs.device, non_blocking=True)
        fields = {name: field.index_select(0, index) for name, field in self.graph_fields.items()}
        batch.stores[0].update(fields)
        sizes = [len(graphs) for step in steps for graphs in step.ids]
        return Supplied(self.layout(batch, sizes, self.graphs.node_counts[ids], edge_counts), fields, kept, places)

    def layout(
        self, batch: Batch, sizes: Sequence[int], node_counts: NDArray[np.int64], edge_counts: NDArray[np.int64]
    ) -> Layout:
        """Of a batch in which the members have `sizes` graphs, which have so many nodes and edges."""
        starts = _starts(sizes)
        counts = np.stack([sizes, np.add.reduceat(node_counts, starts), np.add.reduceat(edge_counts, starts)])
        ptr = np.zeros((3, len(sizes) + 1), np.int64)
        ptr[:, 1:] = counts.cumsum(1)
        graphs, nodes, edges = (
            Segments(on_device, sum(each), tuple(each))
            for on_device, each in zip(
                torch.from_numpy(ptr).to(batch.x.device, non_blocking=True), counts.tolist(), strict=True
            )
        )
        return Layout(batch=batch, graphs=graphs, nodes=nodes, edges=edges, jobs=self.jobs, seen=self.seen)


class _Masks:
    """Which edges each member has of each training graph, kept as graphs without nodes."""

    def __init__(self, teams: Sequence[Team]) -> None:
        kept = torch.cat([team.kept.flatten() for team in teams if team.kept is not None])
        counts = np.concatenate([np.tile(team.train.edge_counts, len(team.members)) for team in teams])
        self.masks = GraphSet({"x": kept[:0], "edge_kept": kept}, np.zeros_like(counts), counts)
        so_far = np.concatenate([[0], kept.cpu().numpy().cumsum()])[np.concatenate([[0], counts.cumsum()])]
        self.kept_counts = np.diff(so_far)
        firsts = _starts([len(team.members) * len(team.train) for team in teams])
        self.starts = [
            first + len(team.train) * np.arange(len(team.members))[:, None]
            for first, team in zip(firsts, teams, strict=True)
        ]

    def select(self, steps: Sequence[Step]) -> tuple[Tensor, NDArray[np.int64]]:
        """For the steps' graphs in turn: which edges are kept, and how many of each graph."""
        ids = np.concatenate([(step.ids + starts).ravel() for step, starts in zip(steps, self.starts, strict=True)])
        return self.masks.select(ids).fields["edge_kept"], self.kept_counts[ids]


def _structure(graphs: GraphSet) -> GraphSet:
    return replace(
        graphs, fields={name: field for name, field in graphs.fields.items() if name not in graphs.graph_fields}
    )


def _identity(graphs: GraphSet) -> tuple[int, ...]:
    return tuple(map(id, _structure(graphs).fields.values()))


def _starts(sizes: Sequence[int]) -> list[int]:
    return np.cumsum([0, *sizes[:-1]]).tolist()

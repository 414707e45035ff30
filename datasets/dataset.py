"""A data set: its splits and its task."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .errors import InputError
from .graphs import GraphSet
from .tasks import Classification, MultiLabel, Task, two_sided


@dataclass(frozen=True)
class Problem:
    """All that a method is told about its data set."""

    node_features: int
    edge_features: int
    task: Task
    undirected: bool
    environments: int = 2


@dataclass(frozen=True, eq=False)
class Dataset:
    """`splits` holds `train`, `val`, `test` and any further test splits.

    `undirected` promises that every edge is stored in both directions. `environment` names the field
    of the training graphs that holds their true environments, if there is one. `notes` are what a
    user must be told, such as which records were left out. `classes` are the names of the outputs.
    """

    splits: dict[str, GraphSet]
    task: Task
    undirected: bool = False
    environment: str | None = None
    notes: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        remedy = "Choose another --split, or add data."
        for name in dict.fromkeys(("train", "val", "test", *self.splits)):
            if not self.splits.get(name):
                raise InputError(f"The {name} split has no graphs. {remedy}")
            y = self.splits[name].y
            if type(self.task) is MultiLabel and not two_sided(y):
                raise InputError(f"No label has both a yes and a no among the {len(y)} graphs of {name}. Use more.")
            if isinstance(self.task, Classification) and (y == y[0]).all():
                raise InputError(
                    f"All {len(y)} graphs of the {name} split are of the class {self.class_names[y[0]]!r}. {remedy}"
                )

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.classes or tuple(map(str, range(self.task.outputs)))

    @property
    def train(self) -> GraphSet:
        return self.splits["train"]

    @property
    def val(self) -> GraphSet:
        return self.splits["val"]

    @property
    def test(self) -> GraphSet:
        return self.splits["test"]

    @property
    def tests(self) -> dict[str, GraphSet]:
        return {name: graphs for name, graphs in self.splits.items() if name not in ("train", "val")}

    @property
    def problem(self) -> Problem:
        fields = self.train.fields
        edge_features = fields["edge_attr"].size(1) if "edge_attr" in fields else 0
        return Problem(fields["x"].size(1), edge_features, self.task, self.undirected)

    @cached_property
    def content_hash(self) -> str:
        content = hashlib.sha256()
        for _, graphs in sorted(self.splits.items()):
            fields = [field.contiguous().numpy() for _, field in sorted(graphs.fields.items())]
            for array in (graphs.node_counts, graphs.edge_counts, *fields):
                content.update(array.data)
        return content.hexdigest()[:16]

    def capped(self, train: int, evaluation: int) -> Dataset:
        """At most so many training graphs, and so many in each other split; 0 is no limit."""
        limits = {name: train if name == "train" else evaluation for name in self.splits}
        return replace(self, splits={name: self._sample(self.splits[name], limit) for name, limit in limits.items()})

    def _sample(self, graphs: GraphSet, limit: int) -> GraphSet:
        """A fixed sample that keeps the classes' shares, and at least one graph of each."""
        if not 0 < limit < len(graphs):
            return graphs
        order = np.random.RandomState(0).permutation(len(graphs))
        strata = graphs.y.numpy()[order] if isinstance(self.task, Classification) else np.zeros(len(order))
        quantile = np.empty(len(order))
        for stratum in np.unique(strata):
            among = strata == stratum
            quantile[among] = np.arange(among.sum()) / among.sum()
        return graphs.select(np.sort(order[np.argsort(quantile, kind="stable")[: max(limit, len(np.unique(strata)))]]))

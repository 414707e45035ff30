"""A data set: its splits and its task."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..storage.files import digest
from .errors import InputError
from .graphs import GraphSet
from .tasks import Classification, MultiLabel, Task, two_sided

ID_VAL = "id_val"
REMEDY = "Choose another --split, or add data."


@dataclass(frozen=True)
class Problem:
    """All that a method is told about its data set."""

    node_features: int
    edge_features: int
    task: Task
    undirected: bool
    environments: int = 2


class Origin(NamedTuple):
    """A row of a user's file."""

    row: int
    smiles: str
    split: str = "left out"
    labels: Sequence[str] = ()
    graph_row: int = 0  # the field `row` of its graph, which duplicates share
    remark: str = ""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Graphs in splits, and the task that is to be learnt from them.

    Args:
        splits: `train`, `val`, `test`, any further test splits, and perhaps `id_val`, drawn like `train`.
        task: `Classification(classes)`, `MultiLabel(labels)` or `Regression(outputs)`.
        undirected: a promise that every edge is stored in both directions.
        environment: the field of the training graphs that holds their true environments. By default it is any `env`.
        notes: what a user must be told, such as which rows were left out.
        classes: the names of the outputs.
        label_rule: which columns of a user's file became the labels, and how.
        origins: what became of each row of that file.
        standardised: whether its molecules were reduced to their parents.
    """

    splits: dict[str, GraphSet]
    task: Task
    undirected: bool = False
    environment: str | None = None
    notes: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    label_rule: str = ""
    origins: tuple[Origin, ...] = ()
    standardised: bool = False

    def require_graphs(self) -> None:
        """Refuse a data set with a split that is missing, empty or not a `GraphSet`."""
        for name in dict.fromkeys(("train", "val", "test", *self.splits)):
            graphs = self.splits.get(name)
            if graphs is not None and not isinstance(graphs, GraphSet):
                raise InputError(f"The {name} split is a {type(graphs).__name__}. Pack it with GraphSet.from_graphs.")
            if graphs is None or not (len(graphs) or graphs.fault):
                raise InputError(f"The {name} split has no graphs. {REMEDY}")

    def require_both_answers(self) -> None:
        """A split in which every answer is the same cannot be scored."""
        for name, graphs in self.splits.items():
            y = graphs.y
            if name == "train" and y.dim() == 2 and (unknown := y.isnan().all(0).nonzero().flatten().tolist()):
                raise InputError(f"No training graph has the label {self.class_names[unknown[0]]!r}. Leave it out.")
            if type(self.task) is MultiLabel and not two_sided(y):
                raise InputError(f"No label has both a yes and a no among the {len(y)} graphs of {name}. Use more.")
            if isinstance(self.task, Classification) and (y == y[0]).all():
                raise InputError(
                    f"All {len(y)} graphs of the {name} split are of the class {self.class_names[y[0]]!r}. {REMEDY}"
                )

    @property
    def class_names(self) -> tuple[str, ...]:
        """The name of each output, which is its number unless `classes` says otherwise."""
        return self.classes or tuple(map(str, range(self.task.outputs)))

    @property
    def train(self) -> GraphSet:
        """The graphs that models learn from."""
        return self.splits["train"]

    @property
    def val(self) -> GraphSet:
        """The graphs that choose epochs, members and settings."""
        return self.splits["val"]

    @property
    def validations(self) -> dict[str, GraphSet]:
        """The splits that may choose: `val` and any `id_val`, by name."""
        return {name: self.splits[name] for name in ("val", ID_VAL) if name in self.splits}

    @property
    def test(self) -> GraphSet:
        """The graphs that a table's scores come from."""
        return self.splits["test"]

    @property
    def tests(self) -> dict[str, GraphSet]:
        """`test` and any further test splits, by name."""
        return {name: graphs for name, graphs in self.splits.items() if name not in ("train", "val", ID_VAL)}

    @property
    def problem(self) -> Problem:
        """What a method is told about this data set."""
        return Problem(*self.train.widths, self.task, self.undirected)

    @cached_property
    def content_hash(self) -> str:
        """A hash of all graphs but `id_val`, which changes no training. Every record holds it."""
        return _hash(graphs for name, graphs in sorted(self.splits.items()) if name != ID_VAL)

    @property
    def id_hash(self) -> str:
        """A hash of `id_val`, or an empty string without it."""
        return _hash([self.splits[ID_VAL]]) if ID_VAL in self.splits else ""

    @property
    def full_hash(self) -> str:
        """A hash of the content and of all that is said about it."""
        shapes = {split: {name: field.shape for name, field in s.fields.items()} for split, s in self.splits.items()}
        about = [
            repr(self.task),
            self.undirected,
            self.environment,
            self.classes,
            self.notes,
            self.label_rule,
            self.origins,
        ]
        return digest([self.content_hash + self.id_hash, shapes, *about])

    def capped(self, train: int, evaluation: int) -> Dataset:
        """At most so many training graphs, and so many in each other split; 0 is no limit."""
        limits = {name: train if name == "train" else evaluation for name in self.splits}
        capped = replace(self, splits={name: self.sample(self.splits[name], limit) for name, limit in limits.items()})
        capped.require_both_answers()
        return capped

    def sample(self, graphs: GraphSet, limit: int) -> GraphSet:
        """A fixed sample that keeps the classes' shares, and at least one graph of each class or label."""
        if not 0 < limit < len(graphs):
            return graphs
        order = np.random.RandomState(0).permutation(len(graphs))
        strata = graphs.y.numpy()[order] if isinstance(self.task, Classification) else np.zeros(len(order))
        quantile = np.empty(len(order))
        for stratum in np.unique(strata):
            among = strata == stratum
            quantile[among] = np.arange(among.sum()) / among.sum()
        if graphs.y.dim() == 2:
            first_with_label = np.isfinite(graphs.y.numpy()[order]).argmax(0)
            quantile[first_with_label] = 0
        count = max(limit, np.count_nonzero(quantile == 0))
        return graphs.select(np.sort(order[np.argsort(quantile, kind="stable")[:count]]))


def _hash(splits: Iterable[GraphSet]) -> str:
    content = hashlib.sha256()
    for graphs in splits:
        fields = [field.contiguous().numpy() for _, field in sorted(graphs.fields.items())]
        for array in (graphs.node_counts, graphs.edge_counts, *fields):
            content.update(array.data)
    return content.hexdigest()[:16]

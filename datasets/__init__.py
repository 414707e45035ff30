"""Data sets: generators, loaders and their cache."""

from . import cmnist, dynamic, factors, folders, mnist, motifs, spurious_motif, triangles, tu  # noqa: F401  (they register their sets)
from .catalogue import Request, dataset_names, find_source, load_dataset, register_dataset
from .dataset import Dataset, Problem
from .errors import InputError
from .graphs import GraphSet
from .molecules import drugood, ogb  # noqa: F401
from .own_graphs import from_graphs
from .source import Source
from .tasks import Classification, MultiLabel, Regression, Task
from .text import sentiment  # noqa: F401

__all__ = [
    "Classification",
    "Dataset",
    "GraphSet",
    "InputError",
    "MultiLabel",
    "Problem",
    "Regression",
    "Request",
    "Source",
    "Task",
    "dataset_names",
    "find_source",
    "from_graphs",
    "load_dataset",
    "register_dataset",
]

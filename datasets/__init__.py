"""Data sets: generators, loaders and their cache."""

from . import cmnist, folders, motifs  # noqa: F401  (they register their sets)
from .catalogue import Request, dataset_names, find_source, load_dataset, register_dataset
from .dataset import Dataset, Problem
from .errors import InputError
from .graphs import GraphSet
from .molecules import drugood  # noqa: F401
from .own_graphs import from_graphs
from .source import Source
from .tasks import Classification, Task
from .text import sentiment  # noqa: F401

__all__ = [
    "Classification",
    "Dataset",
    "GraphSet",
    "InputError",
    "Problem",
    "Request",
    "Source",
    "Task",
    "dataset_names",
    "find_source",
    "from_graphs",
    "load_dataset",
    "register_dataset",
]

"""Data sets: generators, loaders and their cache."""

from . import motifs  # noqa: F401  (registers the motif sets)
from .catalogue import Source, dataset_names, find_source, load_dataset, register_dataset
from .dataset import Dataset, Problem
from .errors import InputError
from .graphs import GraphSet
from .tasks import Classification, Task

__all__ = [
    "Classification",
    "Dataset",
    "GraphSet",
    "InputError",
    "Problem",
    "Source",
    "Task",
    "dataset_names",
    "find_source",
    "load_dataset",
    "register_dataset",
]

"""Data sets: generators, loaders and their cache."""

# The modules that are imported whole register their data sets.
from . import dynamic, good, tu  # noqa: F401
from .core.catalogue import DataRequest, dataset_names, find_source, load_dataset, register_dataset, register_split
from .core.dataset import Dataset, Problem
from .core.errors import InputError
from .core.graphs import GraphSet
from .core.groups import Groups
from .core.source import Source, Validation
from .core.tasks import Classification, MultiLabel, Regression, Task
from .images import cmnist, mnist  # noqa: F401
from .molecules import drugood, ogb  # noqa: F401
from .synthetic import factors, motifs, spurious_motif, triangles  # noqa: F401
from .text import sentiment  # noqa: F401
from .user import folders  # noqa: F401
from .user.pyg_graphs import from_graphs

__all__ = [
    "Classification",
    "DataRequest",
    "Dataset",
    "GraphSet",
    "Groups",
    "InputError",
    "MultiLabel",
    "Problem",
    "Regression",
    "Source",
    "Task",
    "Validation",
    "dataset_names",
    "find_source",
    "from_graphs",
    "load_dataset",
    "register_dataset",
    "register_split",
]

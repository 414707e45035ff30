"""Built data sets on disk, as plain tensors."""

import json
import logging
import os
import pickle
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import torch
from filelock import FileLock
from platformdirs import user_cache_path

from ..core.dataset import Dataset, Origin
from ..core.graphs import GraphSet
from ..core.tasks import TASKS
from .files import atomic_write, require_writable

log = logging.getLogger(__name__)


def cache_dir() -> Path:
    """$SUGARBENCH_CACHE, or else the user's cache folder."""
    return Path(os.environ.get("SUGARBENCH_CACHE") or user_cache_path("sugarbench")).expanduser()


def downloads_dir() -> Path:
    """Where raw files go that have no other folder."""
    return cache_dir() / "downloads"


def cache_path(name: str) -> Path:
    """The file of the built data set `name`."""
    return cache_dir() / "datasets" / f"{name}.pt"


def cached(name: str, build: Callable[[], Dataset]) -> Dataset:
    """The data set stored under `name`. Of the processes that find it missing, one builds it and the rest wait."""
    path = cache_path(name)
    if data := _read(path):
        return data
    require_writable(path.parent, "Set SUGARBENCH_CACHE to a folder that you can write to.")
    with FileLock(path.with_suffix(".lock")):
        if data := _read(path):
            return data
        if path.exists():
            log.warning("The cache file %s is damaged; building it again.", path)
        data = build()
        _write(path, data)
        return data


def _write(path: Path, data: Dataset) -> None:
    splits = {
        name: (graphs.fields, torch.from_numpy(graphs.node_counts), torch.from_numpy(graphs.edge_counts))
        for name, graphs in data.splits.items()
    }
    task = type(data.task).__name__, asdict(data.task)
    origins = json.dumps(data.origins)  # as text, since the safe unpickler is slow
    about = data.undirected, data.environment, data.notes, data.classes, data.label_rule, origins, data.standardised
    with atomic_write(path) as file:
        torch.save((splits, task, about, data.content_hash + data.id_hash), file)


def _read(path: Path) -> Dataset | None:
    try:
        splits, (kind, task), rest, content_hash = torch.load(path, weights_only=True, mmap=True)
    except (OSError, RuntimeError, ValueError, EOFError, pickle.UnpicklingError):
        return None
    graphs = {name: GraphSet(fields, nodes.numpy(), edges.numpy()) for name, (fields, nodes, edges) in splits.items()}
    data = Dataset(graphs, TASKS[kind](**task), *rest)
    if isinstance(data.origins, str):
        data = replace(data, origins=tuple(Origin(*row) for row in json.loads(data.origins)))
    return data if data.content_hash + data.id_hash == content_hash else None

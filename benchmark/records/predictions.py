"""Each test graph's predictions in a file that is small enough to share, so that a new measure needs no training."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...datasets import Classification, Task
from ...datasets.storage.files import atomic_write
from . import tensor_files

SUFFIX = ".test.npz"
STEPS = 254


def packed(predictions: Tensor, task: Task) -> NDArray[Any]:
    """[graphs, outputs] -> [outputs, graphs], in which order they compress better.

    Where the metric is accuracy, a probability takes one byte. The largest gets a step more, so that it stays the
    largest. Other predictions are kept exactly, since rounding would change a ranking or an error.
    """
    if task.metric == "accuracy":
        predictions = ((predictions * STEPS).round() + task.decisions(predictions)).to(torch.uint8)
    elif _is_binary(task):
        predictions = predictions[:, 1:]
    return predictions.T.contiguous().numpy()


def unpacked(array: NDArray[Any], task: Task) -> Tensor:
    """The inverse of `packed`: [graphs, outputs]."""
    values = torch.from_numpy(array).T.float()
    if task.metric == "accuracy":
        return values / values.sum(1, keepdim=True)
    return torch.cat([1 - values, values], 1) if _is_binary(task) else values


def _is_binary(task: Task) -> bool:
    return isinstance(task, Classification) and task.outputs == 2


def save(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write packed predictions, by the names of their readings, atomically."""
    with atomic_write(path) as file:
        np.savez_compressed(file, **{f"{name}.test": array for name, array in arrays.items()})


def load(record: Path, reading: str, task: Task) -> Tensor | None:
    """Those beside the record at this path, or None if it has none. A run of release 0.1 has only the full ones."""
    try:
        with np.load(record.with_suffix(SUFFIX), allow_pickle=False) as arrays:
            return unpacked(arrays[f"{reading}.test"], task)
    except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        full = tensor_files.load(record.with_suffix(".predictions.pt")) or {}
    return unpacked(packed(full[reading]["test"], task), task) if "test" in full.get(reading, ()) else None

"""Files of plain tensors, which are safe to open whoever made them."""

import logging
import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch

from ...datasets.storage.files import atomic_write

log = logging.getLogger(__name__)


def save(path: Path, content: dict[str, Any]) -> None:
    """Write tensors and plain data atomically."""
    with atomic_write(path) as file:
        torch.save(content, file)


def load(path: Path) -> dict[str, Any] | None:
    """None if the file is absent or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            is_whole = archive.testzip() is None  # PyTorch writes a checksum of each tensor, but reads none
        if is_whole:
            return torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        return None
    except (
        OSError,
        RuntimeError,
        EOFError,
        KeyError,
        ValueError,
        pickle.UnpicklingError,
        zipfile.BadZipFile,
        zlib.error,
    ):
        pass
    log.warning("The file %s is damaged, and is ignored.", path)
    return None

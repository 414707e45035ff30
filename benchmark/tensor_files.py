"""Files of plain tensors, which are safe to open whoever made them."""

import logging
import pickle
from pathlib import Path
from typing import Any

import torch

from ..datasets.files import atomic_write

log = logging.getLogger(__name__)


def save(path: Path, content: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        torch.save(content, file)


def load(path: Path) -> dict[str, Any] | None:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        return None
    except (OSError, RuntimeError, EOFError, KeyError, pickle.UnpicklingError):
        log.warning("The file %s is damaged, and is ignored.", path)
        return None

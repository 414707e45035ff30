"""Data sets by name."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .cache import cached
from .dataset import Dataset
from .errors import InputError, unknown
from .files import digest, slug


@dataclass(frozen=True)
class Source:
    """What is known of a data set without its data, and how to build it from the folder of raw files."""

    name: str
    label: str
    build: Callable[[Path], Dataset]
    version: int | str
    kind: str = "other"  # motif, molecule, image or text: selects a method's presets
    options: Mapping[str, Any] = field(default_factory=dict)
    checksums: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)  # its backbone and batch size

    @property
    def identity(self) -> dict[str, Any]:
        """All that shapes the data."""
        return {
            "name": self.name,
            "version": self.version,
            "options": dict(self.options),
            "checksums": dict(self.checksums),
        }

    def load(self, data_dir: Path) -> Dataset:
        return cached(f"{slug(self.name)}-{digest(self.identity)}", lambda: self.build(data_dir))


Finder = Callable[..., Source]
_FAMILIES: dict[str, tuple[re.Pattern[str], Finder]] = {}


def register_dataset(name: str, pattern: str | None = None) -> Callable[[Finder], Finder]:
    """Register a function that returns a `Source`.

    For a family, `name` is what lists show, and the function is given the groups of the regular expression `pattern`.
    """

    def add(find: Finder) -> Finder:
        if name in _FAMILIES:
            raise InputError(f"A data set named {name!r} is already registered. Choose another name.")
        _FAMILIES[name] = re.compile(pattern or re.escape(name), re.IGNORECASE), find
        return find

    return add


def dataset_names() -> list[str]:
    return list(_FAMILIES)


def find_source(name: str, **options: Any) -> Source:
    for pattern, find in _FAMILIES.values():
        if match := pattern.fullmatch(name.strip().lower()):
            return find(*match.groups(), **options)
    raise unknown("data set", name, _FAMILIES)


def raw_data_dir(given: str | Path | None = None) -> Path:
    return Path(given or os.environ.get("SUGARBENCH_DATA") or "data").expanduser().absolute()


def load_dataset(name: str, data_dir: str | Path | None = None, **options: Any) -> Dataset:
    """The data set `name`, built on first use. Its `train`, `val` and `test` are sequences of PyG `Data`."""
    return find_source(name, **options).load(raw_data_dir(data_dir))

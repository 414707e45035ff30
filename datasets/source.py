"""What is known of a data set without reading its data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .cache import cache_path, cached
from .dataset import Dataset
from .files import digest, slug

# How a data set is trained on and scored: on its splits, by an SVM on frozen embeddings, or on links over time.
Procedure = Literal["splits", "svm", "links"]


@dataclass(frozen=True)
class Provenance:
    """How the data relates to that behind the quoted numbers. A substitute's scores cannot be compared with them."""

    status: Literal["the paper's", "another release", "a reconstruction", "a substitute", "unverified", "your own"]
    difference: str = ""


PAPER = Provenance("the paper's")
OWN = Provenance("your own")
UNVERIFIED = Provenance("unverified", "its files' checksums match no release known to sugarbench")


@dataclass(frozen=True, eq=False)
class Source:
    """Two are equal if their data is."""

    name: str
    label: str
    build: Callable[[], Dataset]
    version: int | str
    kind: str = "other"  # motif, molecule, image or text: selects a method's presets
    options: Mapping[str, Any] = field(default_factory=dict)
    checksums: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)  # its backbone and batch size
    provenance: Provenance = OWN
    about: Mapping[str, str] = field(default_factory=dict)  # its shift, source and licence
    lacks: tuple[str, ...] = ()  # raw files that building it would have to fetch
    procedure: Procedure = "splits"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self._stem)

    @property
    def identity(self) -> dict[str, Any]:
        """All that shapes the data."""
        return {
            "name": self.name,
            "version": self.version,
            "options": dict(self.options),
            "checksums": dict(self.checksums),
        }

    @property
    def is_cached(self) -> bool:
        return cache_path(self._stem).exists()

    def load(self) -> Dataset:
        return cached(self._stem, self.build)

    @property
    def _stem(self) -> str:
        return f"{slug(self.name)}-{digest(self.identity)}"

"""What is known of a data set without reading its data."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import torch

from ..storage.cache import cache_path, cached
from ..storage.files import digest, slug
from .code_hash import Code, stamped
from .dataset import Dataset
from .errors import InputError
from .groups import Groups
from .procedure import PROCEDURES, Procedure, ProcedureName
from .validation import checked

CONTENT = "graphs"  # among the checksums: a hash of the built data itself


@dataclass(frozen=True)
class Provenance:
    """How the data relates to that behind the quoted numbers. A substitute's scores cannot be compared with them."""

    status: Literal["the paper's", "another release", "a reconstruction", "a substitute", "unverified", "your own"]
    difference: str = ""


PAPER = Provenance("the paper's")
OWN = Provenance("your own")
UNVERIFIED = Provenance("unverified", "its files' checksums match no release known to sugarbench")


@dataclass(frozen=True)
class Validation:
    """What a data set's `val` split is like, which decides what choosing by it means.

    Args:
        like: the split that it is drawn like, if any. One that is like "test" makes the choice an oracle's.
        words: completes "The validation split …" in a caption.
    """

    like: Literal["train", "test"] | None
    words: str


UNSTATED = Validation(None, "is as it was given")
UNSHIFTED = Validation("train", "is drawn like the training data")
ORACLE = Validation("test", "is drawn like the test split")
OTHER_SCAFFOLDS = Validation(None, "has other scaffolds than both training and test")


@dataclass(frozen=True, eq=False)
class Source:
    """A data set's description, and the function that builds it. Two are equal if their data is.

    Args:
        name: its name in records and file names.
        label: its name in tables.
        build: returns the `Dataset`.
        version: for a built-in set, raised whenever its graphs change. A plug-in's set is keyed by its graphs anyway.
        settings: its backbone and batch size, which replace every method's defaults.
        checksums: those of the files that `build` reads. With them, a plug-in's set is built once and then cached.
        validation: what its `val` split is like, for the caption.
        groups: those that the measure `worst_group` compares. By default they are the test graphs' environments.
    """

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
    procedure: ProcedureName = "splits"
    validation: Validation = UNSTATED
    groups: Groups | None = None
    shapes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by field of a graph, the shapes that it numbers
    caveat: str = ""  # a sentence without which its scores would mislead
    classes: int | None = None  # for the line of chance in a figure whose records do not say
    revision: int = 0  # raised to build it again after a change that alters no earlier result, such as a new `id_val`
    baseline: str | None = None  # a method that a table of only such data sets gets as its first row
    has_rows: bool = False  # True if its graphs come from the rows of a user's file
    rounds: bool = False  # True if the hardware's rounding shows in its graphs, as when a network computes features
    paper_budget: Mapping[str, Any] = field(default_factory=dict)  # replaces settings of the profile "paper"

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
    def follows(self) -> Procedure:
        """What its procedure allows."""
        return PROCEDURES[self.procedure]

    @property
    def is_cached(self) -> bool:
        """Whether it has been built before."""
        return cache_path(self._stem).exists()

    def load(self) -> Dataset:
        """The data, from the cache or else built and checked."""
        return cached(self._stem, self._built)

    def keyed_by_content(self, code: Code) -> Source:
        """For a user's data set, whose version cannot be trusted to follow its code and the files that it reads.

        It is built now, unless its `checksums` name what it reads and the cache holds what this `code` made of that.
        """
        if self.checksums and code:
            data = replace(self, version=f"{self.version}{stamped(None, code)}").load()
        else:
            data = self._built()
        keyed = self.expecting(data.full_hash)
        cached(keyed._stem, lambda: data)
        return keyed

    def expecting(self, full_hash: str) -> Source:
        """The same source in another process, which finds the data in the cache."""

        def build_again() -> Dataset:
            data = self._built()
            if data.full_hash != full_hash:
                raise InputError(f"The data of {self.name} changed during the run. Run the command again.")
            return data

        return replace(self, checksums={**self.checksums, CONTENT: full_hash}, build=build_again)

    def _built(self) -> Dataset:
        """The global random generators are seeded meanwhile, so that the same code gives the same data."""
        python_state, numpy_state = random.getstate(), np.random.get_state()
        try:
            with torch.random.fork_rng(devices=[]):
                random.seed(0)
                np.random.seed(0)
                torch.default_generator.manual_seed(0)
                return checked(self.build())
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)

    @property
    def _stem(self) -> str:
        revision = f"-{self.revision}" if self.revision else ""
        return f"{slug(self.name)}-{digest(self.identity)}{revision}"

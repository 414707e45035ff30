"""Data sets by name."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from .cache import downloads_dir
from .dataset import Dataset
from .errors import InputError, unknown
from .source import Source

Finder = Callable[..., Source]
_FAMILIES: dict[str, tuple[re.Pattern[str], Finder]] = {}


def register_dataset(name: str, pattern: str | None = None) -> Callable[[Finder], Finder]:
    """Register a function that returns a `Source`.

    For a family, `name` is what lists show, and the function is given the groups of the regular expression
    `pattern`. Its keyword-only parameters are the data set's options, and `data_dir` if it reads raw files.
    """

    def add(find: Finder) -> Finder:
        if name in _FAMILIES:
            raise InputError(f"A data set named {name!r} is already registered. Choose another name.")
        _FAMILIES[name] = re.compile(pattern or re.escape(name), re.IGNORECASE | re.DOTALL), find
        return find

    return add


def dataset_names() -> list[str]:
    return list(_FAMILIES)


@dataclass(frozen=True)
class Request:
    """A data set as the user asked for it. Unlike a `Source` it is plain data, which can be sent to a worker."""

    name: str
    data_dir: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def accepted(self) -> list[str]:
        """The options that this data set has."""
        return [name for name in _keywords(self._finder()[0]) if name != "data_dir"]

    def __reduce__(self) -> Any:
        return Request, (self.name, self.data_dir, self.options)

    @cached_property
    def source(self) -> Source:
        find, groups = self._finder()
        for option in self.options:
            if option not in self.accepted:
                raise unknown(f"option of {self.name}", option, self.accepted or ["(it has none)"])
        folder = {"data_dir": raw_data_dir(self.data_dir)} if "data_dir" in _keywords(find) else {}
        return find(*groups, **folder, **self.options)

    def _finder(self) -> tuple[Finder, tuple[str, ...]]:
        for pattern, find in _FAMILIES.values():
            if match := pattern.fullmatch(self.name.strip()):
                return find, match.groups()
        if Path(self.name).is_dir():
            return _FAMILIES["FOLDER"][1], (self.name,)
        raise unknown("data set", self.name, _FAMILIES)


def _keywords(find: Finder) -> list[str]:
    return [p.name for p in inspect.signature(find).parameters.values() if p.kind == p.KEYWORD_ONLY]


def raw_data_dir(given: str | Path | None = None) -> Path:
    return Path(given or os.environ.get("SUGARBENCH_DATA") or downloads_dir()).expanduser().absolute()


def find_source(name: str | Path, data_dir: str | Path | None = None, **options: Any) -> Source:
    return Request(str(name), raw_data_dir(data_dir), options).source


def load_dataset(name: str | Path, data_dir: str | Path | None = None, **options: Any) -> Dataset:
    """The data set `name`, built on first use. Its `train`, `val` and `test` are sequences of PyG `Data`."""
    return find_source(name, data_dir, **options).load()

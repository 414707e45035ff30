"""Data sets by name."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..storage.cache import downloads_dir
from .code_hash import Code, code_of, file_of
from .dataset import Dataset
from .errors import InputError, unknown
from .source import CONTENT, Source

Finder = Callable[..., Source]


@dataclass(frozen=True)
class _Family:
    pattern: re.Pattern[str]
    find: Finder
    options: tuple[str, ...]
    code: Code

    @property
    def is_as_released(self) -> bool:
        return not self.code and file_of(self.find) is not None


_FAMILIES: dict[str, _Family] = {}
FURTHER_SPLITS = {"iid_test": "a test split without the shift"}


def register_dataset(name: str, pattern: str | None = None, options: Sequence[str] = ()) -> Callable[[Finder], Finder]:
    """Register a function that returns a `Source`.

    For a family, `name` is what lists show, and the function is given the groups of the regular expression
    `pattern`. Its keyword-only parameters are the data set's options, and `data_dir` if it reads raw files.
    `options` names those that it takes through `**`.
    """

    def add(find: Finder) -> Finder:
        if name in _FAMILIES:
            raise InputError(f"A data set named {name!r} is already registered. Choose another name.")
        named = [keyword for keyword in _keywords(find) if keyword != "data_dir"]
        expression = re.compile(pattern or re.escape(name), re.IGNORECASE | re.DOTALL)
        _FAMILIES[name] = _Family(expression, find, (*named, *options), code_of(find))
        return find

    return add


def register_split(name: str, graphs: str) -> None:
    """Make a further test split a measure that tables can show.

    Args:
        name: its key in a data set's `splits`.
        graphs: completes "Score on …" in the caption.
    """
    FURTHER_SPLITS[name] = graphs


def forget_dataset(name: str) -> None:
    """Remove a data set, so that an edited plug-in can register it again."""
    _FAMILIES.pop(name, None)


def datasets_from(files: Sequence[Path]) -> list[str]:
    """The data sets that these files have registered."""
    return [name for name, family in _FAMILIES.items() if file_of(family.find) in files]


def dataset_names() -> list[str]:
    """The names of all data sets and families, as lists show them."""
    return list(_FAMILIES)


@dataclass(frozen=True)
class DataRequest:
    """A data set as the user asked for it. Unlike a `Source` it is plain data, which can be sent to a worker."""

    name: str
    data_dir: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    content: str | None = None  # for a user's data set: the hash of what the process that sent this has built

    @property
    def accepted(self) -> list[str]:
        """The options that this data set has."""
        return list(self._family()[0].options)

    def __reduce__(self) -> Any:
        return DataRequest, (self.name, self.data_dir, self.options, self.source.checksums.get(CONTENT))

    @cached_property
    def declared(self) -> Source:
        """What the data set says of itself. Asking builds nothing, but only `source` may key a result."""
        family, groups = self._family()
        for option in self.options:
            if option not in self.accepted:
                raise unknown(f"option of {self.name}", option, self.accepted or ["(it has none)"])
        folder = {"data_dir": raw_data_dir(self.data_dir)} if "data_dir" in _keywords(family.find) else {}
        return family.find(*groups, **folder, **self.options)

    @cached_property
    def source(self) -> Source:
        """The data set as it keys results. A user's plug-in is built now, since its graphs are its key."""
        family, declared = self._family()[0], self.declared
        if family.is_as_released or CONTENT in declared.checksums:
            return declared
        if self.content:
            return declared.expecting(self.content)
        try:
            return declared.keyed_by_content(family.code)
        except InputError as error:
            raise InputError(f"{declared.name}: {error}") from None

    def _family(self) -> tuple[_Family, tuple[str, ...]]:
        # Files come first, or tu-results.csv would be taken for a TU set.
        for family in (_FAMILIES["FILE.csv"], _FAMILIES["FOLDER"], *_FAMILIES.values()):
            if match := family.pattern.fullmatch(self.name.strip()):
                return family, match.groups()
        if Path(self.name).is_dir():
            return _FAMILIES["FOLDER"], (self.name,)
        raise unknown("data set", self.name, _FAMILIES)


def _keywords(find: Finder) -> list[str]:
    return [p.name for p in inspect.signature(find).parameters.values() if p.kind == p.KEYWORD_ONLY]


def raw_data_dir(given: str | Path | None = None) -> Path:
    """The folder of raw files: the one given, or $SUGARBENCH_DATA, or else the cache's downloads."""
    return Path(given or os.environ.get("SUGARBENCH_DATA") or downloads_dir()).expanduser().absolute()


def find_source(name: str | Path, data_dir: str | Path | None = None, **options: Any) -> Source:
    """What is known of the data set `name`. A built-in one is not built for this."""
    return DataRequest(str(name), raw_data_dir(data_dir), options).source


def load_dataset(name: str | Path, data_dir: str | Path | None = None, **options: Any) -> Dataset:
    """The data set `name`, built on first use. Its `train`, `val` and `test` are sequences of PyG `Data`."""
    return find_source(name, data_dir, **options).load()

"""Methods, pools, read-outs, layers, measures and table rows by name."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from ...datasets import InputError
from ...datasets.core.code_hash import Code, code_of, file_of, is_ours, stamped
from ...datasets.core.errors import unknown
from ..nn import LAYERS
from ..nn.pyg_layers import PYG_LAYERS
from .method import Method, Trainable

T = TypeVar("T")
Kind = Literal["method", "pool", "link method", "read-out", "row", "layer", "measure"]
TRAINABLE: tuple[Kind, ...] = ("method", "pool", "link method")
# Many researchers have their own version of these. If one is registered, the name means theirs.
OPEN_NAMES = {"aia", "coral", "dann", "dive", "dropedge", "imold", "mixup", "prune", "sagpool", "swa", "topkpool"}


@dataclass(frozen=True)
class Entry:
    """One registered name, with what it stands for and the code that it was made from."""

    kind: Kind
    name: str
    target: Any  # a class, a read-out's function, or a row's "POOL+READOUT"
    label: str
    declared_version: int | None
    code: Code  # as it was when the entry was made
    needs_edge_scores: bool = False
    only_for: str | None = None  # the one pool that a read-out serves
    is_error: bool = False  # whether less of a measure is better

    @property
    def version(self) -> int | str:
        """What stands for it in a key: the declared version, and a hash of any code that is not as released."""
        return stamped(self.declared_version, self.code)

    @property
    def summary(self) -> str:
        """One line for `--list`."""
        return self.target if self.kind == "row" else (inspect.getdoc(self.target) or "").partition("\n")[0]


# Names are kept as users type them: a read-out as "+NAME", and a layer as "layer=NAME". A measure is "measure=NAME".
_ENTRIES: dict[str, Entry] = {}
_BUILT_IN: dict[str, Entry] = {}  # ours of the open names


def register(name: str, label: str | None = None, version: int | None = None) -> Callable[[type[T]], type[T]]:
    """Register a method or a pool, as a class decorator. Its code is hashed, so an edit makes a new record.

    Args:
        name: what `--methods` takes.
        label: what tables print. By default it is the name.
        version: needed only where an edit cannot be seen, as in a notebook. Raise it with every such edit.
    """

    def add(cls: type[T]) -> type[T]:
        kind: Kind = "method" if issubclass(cls, Method) else "link method" if issubclass(cls, Trainable) else "pool"
        _add(Entry(kind, _checked(name), cls, label or name, version, _code(cls, version)))
        return cls

    return add


def register_readout(
    name: str, version: int | None = None, needs_edge_scores: bool = False, only_for: str | None = None
) -> Callable[[T], T]:
    """Register a function from a `TrainedPool` to a `Predictor`, for all pools or `only_for` one."""

    def add(read: T) -> T:
        code = _code(read, version)
        _add(Entry("read-out", f"+{_checked(name)}", read, name, version, code, needs_edge_scores, only_for))
        return read

    return add


def register_layer(name: str, version: int | None = None) -> Callable[[T], T]:
    """Register a module `cls(width, edge_features)` with `forward(h, around)` as a value of the setting `layer`."""

    def add(cls: Any) -> Any:
        if _checked(name) in LAYERS and name.lower() not in PYG_LAYERS:
            raise InputError(f"The layer {name!r} is already registered. Choose another name.")
        _add(Entry("layer", f"layer={name.lower()}", cls, name, version, _code(cls, version)))
        LAYERS[name.lower()] = cls
        return cls

    return add


def register_measure(name: str, description: str | None = None, higher_is_better: bool = True) -> Callable[[T], T]:
    """Register a function `(predictions, graphs) -> float` that a table can show. It needs no new training.

    `predictions` [graphs, outputs] are a run's probabilities, or numbers, for `graphs`, the test split.

    Args:
        name: what `--measures` takes.
        description: what the caption calls it. By default it is the name.
    """

    def add(measure: T) -> T:
        key = f"measure={_checked(name)}"
        _add(Entry("measure", key, measure, description or name, 0, {}, is_error=not higher_is_better))
        return measure

    return add


def register_row(name: str, meaning: str, label: str) -> None:
    """Give "POOL+READOUT" a name of its own."""
    _add(Entry("row", _checked(name), meaning, label, 0, {}))


def entries(*kinds: Kind) -> list[Entry]:
    """The entries of these kinds, in the order of their registration."""
    return [entry for entry in _ENTRIES.values() if entry.kind in kinds]


def find(name: str, *kinds: Kind) -> Entry:
    """The entry `name`, which must be of one of these kinds. Raises `InputError` with the known names otherwise."""
    entry = _ENTRIES.get(name.lower())
    if entry is None or entry.kind not in kinds:
        raise unknown(kinds[0], name, sorted(known.name for known in entries(*kinds)))
    return entry


def lineage(cls: type) -> list[Entry]:
    """The entries of `cls` and of every registered class that it builds on."""
    return [entry for entry in entries(*TRAINABLE) if entry.target in cls.__mro__]


def registered_names() -> list[str]:
    """The names of all entries, of whatever kind, that cannot be registered again."""
    return [name for name, entry in _ENTRIES.items() if entry is not _BUILT_IN.get(name)]


def forget(name: str) -> None:
    """Remove an entry, so that an edited plug-in can register it again."""
    entry = _ENTRIES.pop(name, None)
    if name in _BUILT_IN:
        _ENTRIES[name] = _BUILT_IN[name]
    if entry and entry.kind == "layer":
        layer = entry.label.lower()
        del LAYERS[layer]
        if layer in PYG_LAYERS:
            LAYERS[layer] = PYG_LAYERS[layer]


def _code(definition: Any, version: int | None) -> Code:
    if version is None and file_of(definition) is None:
        raise InputError(
            f"{definition.__name__} is not in a file, so an edit of it cannot be noticed. "
            "Move it to one, or register it with version=1 and raise that with every edit."
        )
    return code_of(definition)


def _checked(name: str) -> str:
    if not name.replace("-", "").replace("_", "").isalnum():
        raise InputError(f"Cannot register the name {name!r}. Use only letters, digits, '-' and '_'.")
    return name.lower()


def _add(entry: Entry) -> None:
    if entry.name in OPEN_NAMES and entry.name not in _BUILT_IN and (file := file_of(entry.target)) and is_ours(file):
        _BUILT_IN[entry.name] = entry
        _ENTRIES.setdefault(entry.name, entry)
        return
    if entry.name in registered_names():
        raise InputError(f"The name {entry.name!r} is already registered. Choose another.")
    _ENTRIES[entry.name] = entry

"""Filling the registry: from the files in baselines/, installed packages and a user's own files."""

import importlib
import importlib.util
import inspect
import pkgutil
import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

from .. import baselines
from ..baselines import dynamic, pools
from ..baselines.core import registry
from ..datasets import InputError, dataset_names
from ..datasets.core.catalogue import datasets_from, forget_dataset
from ..datasets.core.code_hash import Code, code_from, code_hash, code_of, file_of, is_ours, users_modules
from ..datasets.storage.files import digest

PACKAGES = (baselines, pools, dynamic)
ENTRY_POINTS = "sugarbench.plugins"


@dataclass(frozen=True)
class _Loaded:
    """What a plug-in file has brought into this process."""

    code: Code
    entries: set[str]
    datasets: set[str]


_LOADED: dict[Path, _Loaded] = {}


def load(plugins: Iterable[Path] = ()) -> None:
    """The files given replace those of an earlier call. If any code of theirs was edited since, it is run again."""
    for package in PACKAGES:
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    found_anyway = [Path(package.__path__[0]).resolve() for package in PACKAGES]
    files = list(dict.fromkeys(file.resolve() for file in plugins if file.resolve().parent not in found_anyway))
    files = files or [file for file in _LOADED if file.exists()]
    is_current = files == list(_LOADED) and not any(_was_edited(loaded.code) for loaded in _LOADED.values())
    if not is_current:
        unload()
        for file in filter(Path.is_file, files):  # the caller may have imported a helper, and edited it since
            _forget_modules(code_from(file))
    for point in entry_points(group=ENTRY_POINTS):
        point.load()
    if not is_current:
        for file in files:
            _load_file(file)


def unload() -> None:
    """Forget all that the plug-in files registered, and their modules."""
    for path, loaded in _LOADED.items():
        for name in loaded.entries:
            registry.forget(name)
        for name in loaded.datasets:
            forget_dataset(name)
        _forget_modules(loaded.code)
        with suppress(ValueError):
            sys.path.remove(str(path.parent))
    _LOADED.clear()
    importlib.invalidate_caches()


def trainable_in(files: Iterable[Path]) -> list[str]:
    """The methods and pools that these loaded files have registered."""
    paths = {file.resolve() for file in files}
    return [entry.name for entry in registry.entries(*registry.TRAINABLE) if file_of(entry.target) in paths]


def measures_in(files: Iterable[Path]) -> list[str]:
    """The measures that these loaded files have registered."""
    paths = {file.resolve() for file in files}
    found = [entry.name for entry in registry.entries("measure") if file_of(entry.target) in paths]
    return [name.removeprefix("measure=") for name in found]


def _was_edited(code: Code) -> bool:
    return any(not file.is_file() or code_hash(file) != stamp for file, stamp in code.items())


def _forget_modules(code: Code) -> None:
    files = [file for file in code if not is_ours(file)]
    for entry in registry.entries(*registry.TRAINABLE, "read-out", "layer", "measure"):
        if file_of(entry.target) in files:
            registry.forget(entry.name)
    for name in datasets_from(files):
        forget_dataset(name)
    names = {file.name for file in files}
    for name, module in list(sys.modules.items()):
        origin = Path(inspect.getattr_static(module, "__file__", None) or "")
        if origin.name in names and origin.resolve() in files and name != "__main__":
            del sys.modules[name]
    for file in files:
        with suppress(OSError):  # Python trusts compiled code for a file of the same size and second
            Path(importlib.util.cache_from_source(str(file))).unlink()


def _load_file(path: Path) -> None:
    name = f"sugarbench_plugin_{digest(str(path))}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"The plug-in {str(path)!r} is not a Python file. Give the path of a .py file.")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # for the modules beside it
    entries, datasets, modules = set(registry.registered_names()), set(dataset_names()), set(sys.modules)
    try:
        try:
            spec.loader.exec_module(module)
        finally:
            entries, datasets = set(registry.registered_names()) - entries, set(dataset_names()) - datasets
            _LOADED[path] = _Loaded(code_of(module), entries, datasets)
        _add_unnamed_helpers(_LOADED[path], sorted(sys.modules.keys() - modules))
        _require_own_helpers(path)
    except Exception as error:
        unload()
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"The plug-in {str(path)!r} failed{where}: {type(error).__name__}: {error}") from error


def _add_unnamed_helpers(loaded: _Loaded, imported: list[str]) -> None:
    """Count the modules that the plug-in loaded without an import statement, as through importlib."""
    unnamed = {file: code_hash(file) for file in users_modules(imported).values() if file not in loaded.code}
    loaded.code.update(unnamed)
    for entry in registry.entries(*registry.TRAINABLE, "read-out", "layer"):
        if entry.name in loaded.entries:
            entry.code.update(unnamed)


def _require_own_helpers(path: Path) -> None:
    """Python has one module of each name, so a plug-in would silently get another plug-in's helper."""
    other_folders = {other.parent for other in _LOADED} - {path.parent}
    for file in _LOADED[path].code:
        if file.parent in other_folders and (path.parent / file.name).is_file():
            raise ImportError(f"it gets {file} in place of the {file.name} beside it. Rename one of the two.")

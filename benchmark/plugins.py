"""Filling the registry: from the files in baselines/, installed packages and a user's own files."""

import importlib
import importlib.util
import pkgutil
import sys
import traceback
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path

from .. import baselines
from ..baselines import dynamic, pools, registry
from ..datasets import InputError
from ..datasets.files import digest

PACKAGES = (baselines, pools, dynamic)
ENTRY_POINTS = "sugarbench.plugins"


def load(plugins: Iterable[Path] = ()) -> None:
    for package in PACKAGES:
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    for point in entry_points(group=ENTRY_POINTS):
        point.load()
    for plugin in plugins:
        _load_file(plugin.resolve())


def trainers_in(files: Iterable[Path]) -> list[str]:
    """The methods and pools that these loaded files have registered."""
    paths = {file.resolve() for file in files}
    homes = {entry.name: sys.modules[entry.target.__module__] for entry in registry.entries(*registry.TRAINERS)}
    return [name for name, home in homes.items() if Path(getattr(home, "__file__", "")).resolve() in paths]


def _load_file(path: Path) -> None:
    name = f"sugarbench_plugin_{digest(str(path))}"
    if name in sys.modules or path.parent in (Path(package.__path__[0]).resolve() for package in PACKAGES):
        return
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"The plug-in {str(path)!r} is not a Python file. Give the path of a .py file.")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # for the modules beside it
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"The plug-in {str(path)!r} failed{where}: {type(error).__name__}: {error}") from error

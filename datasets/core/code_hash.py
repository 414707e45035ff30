"""Hashes of code, so that a result is keyed by the code that made it, wherever that lies.

Installed libraries have none. Nor has a file of sugarbench that is as we released it: version numbers stand for
those, so that moving or tidying our own code leaves every record valid.
"""

import ast
import hashlib
import importlib.util
import inspect
import json
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

Code = dict[Path, str]  # each file's hash, in the order in which the files were reached

PACKAGE = __name__.partition(".")[0]
ROOT = Path(__file__).resolve().parents[2]
SOURCE_FOLDERS = ("baselines", "benchmark", "datasets")
RELEASED = Path(__file__).with_name("released_code.json")
CATALOGUE = ROOT / "datasets" / "__init__.py"  # it imports every data set, and each has a key of its own


def code_of(definition: Any) -> Code:
    """The code of a class, function or module: its file, and all that this imports, however indirectly."""
    file = file_of(definition)
    if file is None or (is_ours(file) and not edited_files()):
        return {}
    return code_from(file, *_files_in_use(definition))


def code_from(first: Path, *more: Path) -> Code:
    """The code of these files and of all that they import, less libraries and what is as released."""
    home = _top_package(first) if _is_installed(first) else first
    files, code, seen = [first, *more], {}, set()
    for file in files:
        is_library = _is_installed(file) and not is_ours(file) and not file.is_relative_to(home)
        if file in seen or is_library or (is_ours(file) and not edited_files()):
            continue
        seen.add(file)
        if not is_ours(file):
            code[file] = code_hash(file)
        elif file in edited_files():
            code[file] = edited_files()[file]
        if file != CATALOGUE:
            files += imported_files(file)
    return code


def users_modules(names: Iterable[str]) -> dict[str, Path]:
    """Those of these imported modules that are neither ours nor a library's, with their files.

    A module must be found on `sys.path` by its name, which those that PyG and PyTorch generate are not.
    """
    found = {}
    for name in names:
        spec = PathFinder.find_spec(name.partition(".")[0])
        origin = inspect.getattr_static(sys.modules.get(name), "__file__", None)
        if spec and isinstance(origin, str) and origin.endswith(".py") and not name.startswith("_remote_module"):
            file, places = Path(origin).resolve(), [spec.origin or "", *(spec.submodule_search_locations or ())]
            is_on_path = any(place and file.is_relative_to(Path(place).resolve()) for place in places)
            if is_on_path and not (is_ours(file) or _is_installed(file)):
                found[name] = file
    return found


def stamped(version: int | None, code: Code) -> int | str:
    """What stands for the code in a key. It does not depend on where the files lie."""
    if version is not None and not code:
        return version
    return f"{version or ''}+{_hash(' '.join(code.values()))}"


def file_of(definition: Any) -> Path | None:
    """None for what was typed into a notebook or a console."""
    try:
        path = Path(inspect.getfile(inspect.unwrap(getattr(definition, "func", definition)))).resolve()
    except (OSError, TypeError):
        return None
    return path if path.suffix == ".py" and path.is_file() else None


def code_hash(file: Path) -> str:
    """A hash of what a file does. Comments, docstrings and layout make no difference."""
    return _hash(json.dumps(_outline(_parse(file.read_bytes()))))


def text_hash(file: Path) -> str:
    """A hash of a file's text, whatever its line endings."""
    return _hash(file.read_text(encoding="utf-8"))


def our_files() -> list[Path]:
    """Every source file of sugarbench."""
    return sorted(file for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*.py"))


@cache
def edited_files() -> Code:
    """The files in sugarbench's folders that do something else than when they were released, or are new."""
    released, edited = json.loads(RELEASED.read_bytes()), {}
    for file in our_files():
        text, meaning = released.get(file.relative_to(ROOT).as_posix(), (None, None))
        if text_hash(file) != text and code_hash(file) != meaning:
            edited[file] = code_hash(file)
    return edited


def imported_files(file: Path) -> Iterator[Path]:
    """The source files that the import statements of `file` name, also those inside functions. None is run."""
    for node in ast.walk(_parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_along(alias.name, None)
        elif isinstance(node, ast.ImportFrom):
            folder = file.parents[node.level - 1] if node.level else None
            if folder and not node.module and (folder / "__init__.py").is_file():
                yield folder / "__init__.py"
            for alias in node.names:
                yield from _files_along(f"{node.module or ''}.{alias.name}".strip("."), folder)


def _files_along(dotted_name: str, folder: Path | None) -> Iterator[Path]:
    """For "a.b.c": the files of a, a.b and a.b.c, as far as they are modules."""
    if folder is None and dotted_name.partition(".")[0] == PACKAGE:
        dotted_name, folder = dotted_name.partition(".")[2], ROOT
    folders = [str(folder)] if folder else None
    for part in dotted_name.split("."):
        spec = _top_level_spec(part) if folders is None else PathFinder.find_spec(part, folders)
        if spec is None:
            return
        if spec.origin and spec.origin.endswith(".py"):
            yield Path(spec.origin).resolve()
        folders = _search_folders(spec, part, folders)


def _search_folders(spec: ModuleSpec, name: str, parents: list[str] | None) -> list[str]:
    if spec.origin is None and parents is not None:  # a package without __init__.py, whose parent may not be imported
        return [str(Path(parent, name)) for parent in parents]
    return list(spec.submodule_search_locations or ())


def _top_level_spec(name: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None


def _files_in_use(definition: Any) -> list[Path]:
    """Those of the modules, classes and functions that its module holds, since not every import is a statement."""
    module = sys.modules.get(getattr(definition, "__module__", ""), definition)
    values = [*getattr(definition, "__mro__", ()), *getattr(module, "__dict__", {}).values()]
    named = (
        value for value in values if inspect.ismodule(value) or inspect.isclass(value) or inspect.isfunction(value)
    )
    return [file for file in map(file_of, named) if file]


def is_ours(file: Path) -> bool:
    """Whether a file lies in one of sugarbench's source folders."""
    return any(file.is_relative_to(ROOT / folder) for folder in SOURCE_FOLDERS)


def _is_installed(file: Path) -> bool:
    return any(file.is_relative_to(folder) for folder in _library_folders())


@cache
def _library_folders() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders += [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    return [Path(folder).resolve() for folder in folders]


def _top_package(file: Path) -> Path:
    """The outermost package that holds `file`, or else the file. An installed plug-in's is not a library."""
    while (file.parent / "__init__.py").is_file():
        file = file.parent
    return file


@lru_cache(maxsize=256)
def _parse(source: bytes) -> ast.AST:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # importing it will say what is wrong, and where
        return ast.Constant(source)


def _outline(node: Any) -> Any:
    """A syntax tree as plain data. Empty parts are left out, since versions of Python differ in those."""
    if isinstance(node, list):
        return [_outline(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        parts = {name: _outline(value) for name, value in sorted(ast.iter_fields(node)) if value is not None}
        return [type(node).__name__, {name: part for name, part in parts.items() if part != []}]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]

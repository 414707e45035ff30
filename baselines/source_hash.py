"""A stand-in version for code that declares none."""

import ast
import hashlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..datasets import InputError


def source_hash(definition: Any) -> str:
    """A hash of the file that holds `definition` and of the files beside it that it imports, however indirectly."""
    try:
        first = Path(inspect.getfile(definition)).resolve(strict=True)
    except (OSError, TypeError):
        raise InputError(f"{definition.__name__} is not in a file. Register it with a version: version=1.") from None
    files = [first]
    for file in files:
        files += [found for found in dict.fromkeys(_imported(file, first.parent)) if found not in files]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _imported(file: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            start, modules = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[node.level - 1] if node.level else root
            modules = [f"{node.module or ''}.{alias.name}" for alias in node.names]
        else:
            continue
        for module in modules:
            path = start
            for part in filter(None, module.split(".")):
                path /= part
                yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))

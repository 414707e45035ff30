"""Finding the records that release 0.1 made of a user's code.

It keyed a plug-in by its declared version, or else by the bytes of its file and of the helpers beside it. Such a record
still fills a cell where that key proves that the code is the same.
"""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ...baselines.core.registry import Entry
from ...datasets.core.code_hash import file_of, is_ours
from ...datasets.storage.files import digest
from ..planning.job import Job


def key(job: Job) -> str | None:
    """The job's key in release 0.1, if that is another and covers all its code."""
    if not job.code and job.source is job.data_request.declared:
        return None
    versions = {entry.name: proven_version(entry) for entry in job.parts}
    if None in versions.values():
        return None
    versions = job.identity["versions"] | versions
    return digest(job.identity | {"versions": versions, "dataset": job.data_request.declared.identity})


def version(entry: Entry) -> int | str | None:
    """The version that release 0.1 gave it. None if it rests on a file of ours that has been edited."""
    if any(map(is_ours, entry.code)):
        return None
    return _hash_beside(entry)[0] if entry.declared_version is None else entry.declared_version


def proven_version(entry: Entry) -> int | str | None:
    """That version, unless the code could have changed without changing it."""
    if not entry.code:
        return entry.declared_version
    is_covered = entry.declared_version is None and set(entry.code) <= set(_hash_beside(entry)[1])
    return version(entry) if is_covered else None


def _hash_beside(entry: Entry) -> tuple[str | None, list[Path]]:
    first = file_of(entry.target)
    if first is None:
        return None, []
    files = [first]
    for file in files:
        files += [found for found in dict.fromkeys(_imported(file, first.parent)) if found not in files]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16], files


def _imported(file: Path, root: Path) -> Iterator[Path]:
    for level, module in _imports(file.read_bytes()):
        path = file.parents[level - 1] if level else root
        for part in filter(None, module.split(".")):
            path /= part
            yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))


@cache
def _imports(source: bytes) -> list[tuple[int, str]]:
    """Each imported name, with its number of leading dots."""
    imports = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [(node.level, f"{node.module or ''}.{alias.name}") for alias in node.names]
    return imports

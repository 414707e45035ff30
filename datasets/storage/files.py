"""Writing files safely, and naming them by content."""

import codecs
import csv
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

from ..core.errors import InputError


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that replaces `path` only once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())


def write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    """Write rows atomically, with no cell that a spreadsheet would run as a formula."""
    with atomic_write(path) as file:
        csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n").writerows(map(as_text, row) for row in rows)


def as_text(cell: Any) -> Any:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe. A signed number does not."""
    is_formula = isinstance(cell, str) and re.match(r"[=@\t\r]|[-+](?![\d.,]*([eE][-+]?\d+)?$)", cell)
    return f"'{cell}" if is_formula else cell


def require_writable(folder: Path, remedy: str) -> None:
    """Make `folder` if need be, and refuse with `remedy` if no file can be written in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to the folder {str(folder)!r} ({error.strerror}). {remedy}") from None


def digest(value: Any) -> str:
    """A short hash of JSON-like data that ignores the order of keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def slug(name: str) -> str:
    """`name` as a safe part of a file name."""
    return re.sub(r"[^\w.+-]+", "_", name).strip(".")[-80:]

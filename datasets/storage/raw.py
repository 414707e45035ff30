"""Raw files: finding them, reading them, knowing them by checksum, and downloading them."""

from __future__ import annotations

import gzip
import hashlib
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..core.errors import InputError
from .cache import downloads_dir
from .files import require_writable

SEARCH_DEPTH = 4
TIMEOUT_SECONDS = 60


@contextmanager
def reading(path: Path) -> Iterator[Any]:
    """The file's bytes as a stream, unzipped if its name ends in .gz."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise InputError(f"The file {path} is cut short or damaged ({error}). Get it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Check the path.") from None


def content_checksum(path: Path) -> str:
    """SHA-256 of the content, so that a file and its gzipped copy have the same."""
    with reading(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum(path: Path, measure: Callable[[Path], str] = content_checksum) -> str:
    """`measure(path)`, taken again only if the file has changed."""
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    status = path.stat()
    return _remembered(path.absolute(), measure, status.st_mtime_ns, status.st_size)


@cache
def _remembered(path: Path, measure: Callable[[Path], str], *_: int) -> str:
    return measure(path)


def find_all(data_dir: Path, *names: str) -> list[Path]:
    """Files of these names, plain or gzipped, in `data_dir` or a few levels below, or else among the downloads.

    A name that ends in a slash is that of a folder.
    """
    wanted = {variant for name in names for variant in (name, f"{name}.gz")}
    for root in (data_dir, downloads_dir()):
        if found := sorted(_walk(root, wanted, SEARCH_DEPTH)):
            return found
    return []


def _walk(folder: Path, wanted: set[str], depth: int) -> Iterator[Path]:
    _, folders, files = next(os.walk(folder), ("", [], []))
    yield from (folder / name for name in wanted.intersection([*files, *(f"{name}/" for name in folders)]))
    for name in folders * (depth > 1):
        if not name.startswith("."):
            yield from _walk(folder / name, wanted, depth - 1)


@dataclass(frozen=True)
class RawFile:
    """A file that a data set needs. `sha256` is that of the copy at `url`."""

    name: str
    url: str
    sha256: str
    aliases: tuple[str, ...] = ()
    measure: Callable[[Path], str] = content_checksum

    def find(self, data_dir: Path) -> Path | None:
        """The copy at hand, if there is one. Refuses if there are two that differ."""
        found = find_all(data_dir, self.name.removesuffix(".gz"), *self.aliases)
        if len(set(map(self.measured, found))) > 1:
            raise InputError(f"{found[0]} and {found[-1]} differ. Give --data-dir a folder that holds only one.")
        return found[0] if found else None

    def checksum(self, data_dir: Path) -> str:
        """That of the file at hand, or else of the one that would be fetched."""
        path = self.find(data_dir)
        return self.measured(path) if path else self.sha256

    def fetch_copy(self, data_dir: Path, expected: str) -> Path:
        """As `fetch`, for a data set that is keyed by the checksum `expected`."""
        if self.checksum(data_dir) != expected:
            raise InputError(
                f"The records were made from another copy of {self.name} than the one to download, so no run can join "
                f"them. Put that copy in {data_dir}, or choose a new --out without --reuse to use the download."
            )
        return self.fetch(data_dir)

    def measured(self, path: Path) -> str:
        """The checksum of a copy."""
        return checksum(path, self.measure)

    def lacks(self, data_dir: Path) -> tuple[str, ...]:
        """Its name if it would have to be fetched, and otherwise nothing."""
        return () if self.find(data_dir) else (self.name,)

    def fetch(self, data_dir: Path) -> Path:
        """The file at hand, or else a download. It goes to the cache if `data_dir` is read-only."""
        if path := self.find(data_dir):
            return path
        try:
            require_writable(folder := data_dir, "")
        except InputError:
            require_writable(folder := downloads_dir(), "Set SUGARBENCH_CACHE to a folder that you can write to.")
        with FileLock(folder / f".{self.name}.lock"):
            return self.find(data_dir) or self._download(folder, data_dir)

    def _download(self, folder: Path, data_dir: Path) -> Path:
        import gdown

        by_hand = f"Get {self.name} from {self.url} and put it in {data_dir}."
        unchecked = folder / f"unchecked-{self.name}"
        try:
            gdown.download(self.url, str(unchecked), resume=True, use_cookies=False, timeout=TIMEOUT_SECONDS)
        except (OSError, gdown.exceptions.DownloadError) as error:
            raise InputError(f"The download of {self.name} failed ({type(error).__name__}). {by_hand}") from None
        try:
            found = self.measure(unchecked)
        except InputError:
            found = None
        if found is None or not self.accept(found, folder / self.name):
            unchecked.unlink()
            found = found or "none, being damaged"
            raise InputError(f"The download of {self.name} has the checksum {found}, not {self.sha256}. {by_hand}")
        return unchecked.replace(folder / self.name)

    def accept(self, found: str, path: Path) -> bool:
        """Whether a download with the checksum `found` may become `path`."""
        return found == self.sha256

"""Records without their weights, as a folder or as one archive."""

import gzip
import re
import tarfile
import tempfile
import zlib
from pathlib import Path

from ...datasets import InputError
from ...datasets.core.limits import MAX_FILE_BYTES
from ...datasets.storage.cache import cache_dir
from ...datasets.storage.files import atomic_write, require_writable
from ...datasets.storage.raw import checksum
from ..outputs import not_ours, replacing
from . import predictions
from .store import SHIPPED, all_records

ARCHIVES = (".tar.gz", ".tgz")
SHARED_FILE = re.compile(r"records/\w[\w.+-]*/[\w.+-]+\.(json|npz)|figure\w*\.json")
UNREADABLE = (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error)


def find_reusable(name: str) -> Path:
    """The folder that `--reuse NAME` stands for: one that holds `records`. An archive is unpacked into the cache."""
    if name.lower() == "shipped":
        return SHIPPED
    path = Path(name).expanduser().absolute()
    if path.is_file() and path.name.lower().endswith(ARCHIVES):
        return _unpacked(path)
    if (path / "records").is_dir():
        return path
    if path.name == "records" and path.is_dir():
        return path.parent
    raise InputError(f"There are no records in {name!r}. Give the --out folder of a run, an export, or 'shipped'.")


def export(source: Path, target: Path) -> int:
    """Copy the records with their compact predictions, and the graphs of Figure 5. Returns how many records."""
    records = [path for path, _ in all_records(source)]
    beside = [path.with_suffix(predictions.SUFFIX) for path in records]
    figures = sorted(source.glob("figure*.json"))
    files = [path for path in (*beside, *records) if path.exists()]
    if target.name.lower().endswith(ARCHIVES):
        _pack(source, files + figures, target)
        return len(records)
    if target.suffix.lower() in (".zip", ".tar", ".gz", ".xz", ".bz2"):
        raise InputError(f"Cannot export as {target.name!r}. Give a folder, or a name that ends in .tar.gz.")
    require_writable(target, "Choose another folder to export to.")
    for path in files:
        with atomic_write(target / path.relative_to(source)) as file:
            file.write(path.read_bytes())
    for path in figures:
        with replacing(target, [target / path.name] if (target / path.name).exists() else []) as folder:
            (folder / path.name).write_bytes(path.read_bytes())
    return len(records)


def _pack(source: Path, files: list[Path], target: Path) -> None:
    require_writable(target.parent, "Choose another place to export to.")
    if target.exists() and not _is_export(target):
        raise not_ours(target, "name")
    earlier = [target] if target.exists() else []
    with replacing(target.parent, earlier) as folder, tarfile.open(folder / target.name, "w:gz") as archive:
        for path in files:
            archive.add(path, path.relative_to(source).as_posix(), filter=_without_owner)


def _without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def _is_export(path: Path) -> bool:
    try:
        with tarfile.open(path) as archive:
            return all(SHARED_FILE.fullmatch(entry.name) for entry in archive)
    except (*UNREADABLE, OSError):
        return False


def _unpacked(path: Path) -> Path:
    folder = cache_dir() / "archives" / checksum(path)[:16]
    if folder.is_dir():
        return folder
    require_writable(folder.parent, "Set SUGARBENCH_CACHE to a folder that you can write to.")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        try:
            _extract(path, Path(scratch) / "all")
        except UNREADABLE as error:
            raise InputError(f"{path} is cut short or is no archive ({error}). Export it again.") from None
        if not (Path(scratch) / "all" / "records").is_dir():
            raise InputError(f"There are no records in {str(path)!r}. Give an archive that `sugarbench export` wrote.")
        if not folder.is_dir():  # unless another run was quicker
            (Path(scratch) / "all").rename(folder)
    return folder


def _extract(path: Path, folder: Path) -> None:
    """Only plain files with the names of an export, so that nothing can land outside `folder`."""
    size = 0
    with tarfile.open(path) as archive:
        for entry in archive:
            name, size = entry.name.removeprefix("./"), size + entry.size
            if size > MAX_FILE_BYTES:
                raise InputError(
                    f"{path} holds more than the limit of {MAX_FILE_BYTES >> 30} GiB. Export it as a folder."
                )
            if entry.isfile() and SHARED_FILE.fullmatch(name) and (content := archive.extractfile(entry)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content.read())

"""Data sets that are published as an archive of several files, and may lie unpacked."""

import hashlib
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..core.limits import MAX_FILE_BYTES
from .files import write_text
from .raw import RawFile, reading

ARCHIVES = (".zip", ".tar.xz", ".tar.gz", ".tgz")
AS_DOWNLOADED = "as downloaded"


def unpack(archive: Path, endings: tuple[str, ...], folder: Path) -> Path:
    """Only plain files with these endings are taken, and only by their last name, so nothing lands outside `folder`."""
    with (
        reading(archive),
        zipfile.ZipFile(archive) if archive.suffix.lower() == ".zip" else tarfile.open(archive) as opened,
    ):
        if isinstance(opened, zipfile.ZipFile):
            members = [(m.filename, m.file_size, opened.open(m)) for m in opened.infolist()]
        else:
            members = [(m.name, m.size, file) for m in opened if m.isfile() and (file := opened.extractfile(m))]
        if sum(size for _, size, _ in members) > MAX_FILE_BYTES:
            raise InputError(
                f"{archive} unpacks to more than the limit of {MAX_FILE_BYTES >> 30} GiB. Use a part of it."
            )
        for name, _, content in members:
            if _is_wanted(name, endings):
                with (folder / Path(name).name).open("wb") as target:
                    shutil.copyfileobj(content, target)
    return folder


def _is_wanted(name: str, endings: tuple[str, ...]) -> bool:
    return name.endswith(endings) and not Path(name).name.startswith(".")


@dataclass(frozen=True)
class Parts:
    """The files of an archive or folder that matter, by the endings of their paths. Called, it gives their checksum."""

    needed: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @contextmanager
    def gathered(self, path: Path) -> Iterator[Path]:
        """A temporary folder that holds just these files."""
        endings = self.needed + self.optional
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if path.is_dir():
                for file in sorted(path.rglob("*")):
                    if _is_wanted(file.as_posix(), endings):
                        shutil.copyfile(file, folder / file.name)
                    elif _is_wanted(file.as_posix().removesuffix(".gz"), endings):
                        with reading(file) as content:
                            (folder / file.stem).write_bytes(content.read())
            else:
                unpack(path, endings, folder)
            for ending in self.needed:
                if len(list(folder.glob(f"*{Path(ending).name}"))) != 1:
                    raise InputError(f"{path} should hold one file that ends in {ending}. Get it again.")
            yield folder

    def __call__(self, path: Path) -> str:
        """It ignores the packing, the files' prefix, spaces and the kind of line ending."""
        content = hashlib.sha256()
        with self.gathered(path) as folder:
            for ending in self.needed + self.optional:
                for part in folder.glob(f"*{Path(ending).name}"):
                    with reading(part) as file:
                        content.update(file.read().translate(None, b" \r").strip() + b"\0")
        return content.hexdigest()


class Bundle(RawFile):
    """Where we know no checksum, `sha256` is AS_DOWNLOADED, and a note beside a download says what it then held."""

    def measured(self, path: Path) -> str:
        """The checksum of a folder or archive. One that we downloaded without a checksum to expect is AS_DOWNLOADED."""
        found = self.measure(path) if path.is_dir() else super().measured(path)
        return AS_DOWNLOADED if _note(path).is_file() and _note(path).read_text() == found else found

    def is_published(self, checksum: str) -> bool:
        """Whether a copy with this checksum is the published one."""
        return checksum in (self.sha256, AS_DOWNLOADED)

    def accept(self, found: str, path: Path) -> bool:
        """Whether a download may be used. Where no checksum is known, its own is noted beside it."""
        if self.sha256 == AS_DOWNLOADED:
            write_text(_note(path), found)
        return self.sha256 in (found, AS_DOWNLOADED)


def bundle(names: tuple[str, ...], site: str, parts: Parts, sha256: str | None) -> Bundle:
    """The first name's .zip from `site`, or else an archive or folder with any of the names."""
    aliases = tuple(name + ending for name in names for ending in (*ARCHIVES, "/"))
    return Bundle(f"{names[0]}.zip", f"{site}/{names[0]}.zip", sha256 or AS_DOWNLOADED, aliases, parts)


def _note(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")

"""Writing the files that users read. What they replace is kept, and a file that is not ours is never touched."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ..datasets import InputError

EARLIER = "earlier"

log = logging.getLogger(__name__)


def first_line(path: Path) -> str:
    """Empty if there is no such file. It tells our files from others of the same name."""
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1_000_000).strip()


def not_ours(path: Path, option: str) -> InputError:
    """The error for a stranger's file in the place of one of ours. `option` chooses another place."""
    return InputError(
        f"This would overwrite {path}, which sugarbench did not write. Move it, or choose another {option}."
    )


@contextmanager
def replacing(folder: Path, old_files: Sequence[Path]) -> Iterator[Path]:
    """Yield an empty folder whose files then take the place of `old_files`, a set that belongs together.

    Unless the new set is the same, the old one moves to FOLDER/earlier/N. After an error nothing has changed.
    """
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as name:
        yield Path(name)
        new_files = sorted(Path(name).iterdir())
        if _are_same(old_files, new_files):
            return
        if old_files:
            _keep(old_files, folder / EARLIER)
        for file in new_files:
            file.replace(folder / file.name)


def _are_same(old_files: Sequence[Path], new_files: Sequence[Path]) -> bool:
    if sorted(file.name for file in old_files) != sorted(file.name for file in new_files):
        return False
    return all(old.read_bytes() == new.read_bytes() for old, new in zip(sorted(old_files), new_files, strict=True))


def _keep(files: Sequence[Path], archive: Path) -> None:
    place = next(archive / str(number) for number in count(1) if not (archive / str(number)).exists())
    place.mkdir(parents=True)
    for file in files:
        file.replace(place / file.name)
    others = f" and {len(files) - 1} more" if len(files) > 1 else ""
    log.warning("Kept the earlier %s%s in %s", files[0].name, others, place)

"""Records on disk: one JSON file per job, with its weights and predictions beside it."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from ...datasets import InputError
from ...datasets.storage.files import slug, write_text
from ..planning.job import Job
from ..planning.reading import Reading
from . import first_release
from .record import FORMAT, Record

SHIPPED = Path(__file__).parents[2] / "results"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Store:
    """The folder that a run writes to, and others whose records it also accepts."""

    out: Path
    reuse: Sequence[Path] = ()

    def path(self, job: Job, suffix: str) -> Path:
        """Where this run writes the job's file with `suffix`."""
        return _path(self.out, job, job.key, suffix)

    def paths(self, job: Job, suffix: str) -> Iterator[Path]:
        """The files of this kind that exist, our own first."""
        first_key = first_release.key(job)
        for folder in (self.out, *self.reuse):
            paths = [_path(folder, job, job.key, suffix)]
            if first_key and _has_the_data_of(job, _path(folder, job, first_key, ".json")):
                paths.append(_path(folder, job, first_key, suffix))
            yield from filter(Path.exists, paths)

    def find(self, job: Job, reading: Reading, with_test: bool = True) -> tuple[Path, Record] | None:
        """The job's record, if it has this reading by the current version of its read-out."""
        entry = job.model_spec.readouts.get(reading.readout)
        versions = [entry.version, first_release.proven_version(entry)] if entry else []
        for path in self.paths(job, ".json"):
            record = read_record(path)
            if record is None or reading.name not in record.readouts or (with_test and record.is_trial):
                continue
            if not entry or record.readouts[reading.name]["version"] in versions:
                return path, record
        return None

    def relatives(self, job: Job) -> Iterator[Record]:
        """The records of the job's method, data set and seed, whatever their settings and versions."""
        for folder in (self.out, *self.reuse):
            pattern = _path(folder, job, "*", ".json")
            yield from filter(None, map(read_record, sorted(pattern.parent.glob(pattern.name))))

    def of_dataset(self, name: str) -> Iterator[Record]:
        """All records of a data set."""
        for folder in (self.out, *self.reuse):
            yield from filter(None, map(read_record, sorted((folder / "records" / slug(name)).glob("*.json"))))

    def set_aside_damage(self, job: Job) -> None:
        """Rename the job's record if it cannot be read, so that a new one does not replace it."""
        path = self.path(job, ".json")
        if path.exists() and read_record(path) is None:
            path.replace(self.path(job, ".damaged"))

    def discard(self, job: Job, *suffixes: str) -> None:
        """Delete the job's files with these endings."""
        stem = self.path(job, "")
        for suffix in suffixes:
            for path in stem.parent.glob(f"{stem.name}*{suffix}"):
                path.unlink(missing_ok=True)

    def write(self, job: Job, record: Record) -> None:
        """Save the job's record atomically."""
        text = json.dumps(record.model_dump(exclude_unset=True), allow_nan=False, separators=(",", ":"))
        write_text(self.path(job, ".json"), text + "\n")


def _path(folder: Path, job: Job, key: str, suffix: str) -> Path:
    model_spec = f"{job.model_spec.name}-pool" if job.model_spec.pooled else job.model_spec.name
    return folder / "records" / slug(job.dataset) / f"{model_spec}-seed{job.seed}-{key}{suffix}"


def _has_the_data_of(job: Job, path: Path) -> bool:
    record = read_record(path) if path.exists() else None
    if record is None:
        return False
    return job.source is job.data_request.declared or record.data_hash == job.load_data().content_hash


def read_record(path: Path) -> Record | None:
    """The record at `path`, or None with a warning if it is damaged."""
    try:
        record = _parsed(path, path.read_bytes())
        if path.stem.endswith(record.key):
            return record
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, ValidationError):
        pass
    log.warning("The record %s is damaged. A run that needs it sets it aside and makes it again.", path)
    return None


@lru_cache(maxsize=4096)
def _parsed(path: Path, content: bytes) -> Record:
    """A table looks each record up several times."""
    fields = json.loads(content)
    if fields["format"] > FORMAT:
        raise InputError(f"{path} has record format {fields['format']}, newer than {FORMAT}. Upgrade sugarbench.")
    return Record.model_validate(fields)


def all_records(folder: Path) -> list[tuple[Path, Record]]:
    """Every whole record of a run's folder, with its path."""
    return [(path, record) for path in sorted(folder.glob("records/*/*.json")) if (record := read_record(path))]

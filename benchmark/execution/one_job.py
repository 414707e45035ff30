"""What a worker does with a job, wherever it runs."""

import platform
import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from ...baselines.nn import reference_kernels
from ...datasets import Dataset, InputError
from ...datasets.core.code_hash import users_modules
from ..planning.job import Job
from ..records.record import FORMAT, Record
from ..records.store import Store
from ..records.tensor_files import load, save
from ..training.loop import Trained
from ..training.procedures import ROUTINES
from ..training.procedures.routine import OnProgress
from .hardware import describe

LIBRARIES = ("sugarbench", "torch", "torch-geometric", "numba", "numpy", "scipy")


@dataclass(frozen=True)
class Context:
    """Where a job runs. None of it changes the result, beyond rounding on other hardware."""

    store: Store
    plugins: tuple[Path, ...] = ()
    device: str = "cpu"


@dataclass(frozen=True)
class JobRequest:
    """A job, and the read-outs that a table wants of it."""

    job: Job
    readouts: frozenset[str]  # those that are waited for

    def is_done(self, store: Store) -> bool:
        """Whether a record has all those read-outs."""
        return all(store.find(self.job, readout) for readout in self.readouts)


def kernels_for(job: Job) -> AbstractContextManager[None]:
    """A block in which the job runs on our compiled kernels or, with `fast=false`, on plain PyTorch."""
    return reference_kernels(not job.settings.get("fast", True))


def run_job(request: JobRequest, context: Context, on_progress: OnProgress) -> None:
    """Write the job's record. Saved weights are read out again, not retrained."""
    job, store = request.job, context.store
    if replace(job).identity != job.identity:  # the copy works it out afresh, from this process's files
        raise InputError("The data or the method's file changed during the run. Run the command again.")
    lock = store.out / ".locks" / job.key
    lock.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock), kernels_for(job):
        store.set_aside_damage(job)
        if request.is_done(store):  # by another run that shares the folder
            return
        data = job.load_data()
        trained, made_with = _saved_weights(job, store) or _train(job, data, context, on_progress)
        scored = ROUTINES[job.source.procedure].score(job, data, context.device, trained)
        save(store.path(job, ".predictions.pt"), scored.predictions)
        if scored.for_predicting:
            save(store.path(job, ".readouts.pt"), scored.for_predicting)
        members = [history | scores for history, scores in zip(trained.members, scored.members, strict=True)]
        notes = [*data.notes, job.model_spec.method.departure(data.task)]
        record = Record(
            format=FORMAT,
            key=job.key,
            **job.identity,
            code=list(job.code.values()),
            data_hash=data.content_hash,
            data_notes=[note.partition(":\n")[0] for note in notes if note],
            label_rule=data.label_rule,
            **made_with,
            procedure=job.source.procedure,
            metric=data.task.metric,
            higher_is_better=data.task.higher_is_better,
            seconds=trained.seconds,
            members=members,
            readouts=scored.readouts,
            **scored.more,
        )
        store.write(job, record)
        store.discard(job, ".failed.log", ".checkpoint", ".partial")


def _train(job: Job, data: Dataset, context: Context, on_progress: OnProgress) -> tuple[Trained, dict[str, Any]]:
    store, device = context.store, context.device
    modules = set(sys.modules)
    trained = ROUTINES[job.source.procedure].train(job, data, device, on_progress, store.path(job, ""))
    _require_keyed(job, sys.modules.keys() - modules)
    made_with = {
        "software": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        "device": device.partition(":")[0],
        "hardware": describe(device),
    }
    save(store.path(job, ".weights.pt"), {"format": FORMAT, "trained": vars(trained), "made_with": made_with})
    return trained, made_with


def _require_keyed(job: Job, imported: set[str]) -> None:
    """A helper that is first found during training is in no key, so an edit of it would leave a stale score."""
    for name, file in users_modules(imported if job.code else ()).items():
        if file not in job.code:
            del sys.modules[name]  # so that the next job notices it too
            raise InputError(
                f"{job.model_spec.name} imports {file} only while it trains. Import it at the top of your file."
            )


def _saved_weights(job: Job, store: Store) -> tuple[Trained, dict[str, Any]] | None:
    saved = next(filter(None, map(load, store.paths(job, ".weights.pt"))), None)
    return (Trained(**saved["trained"]), saved["made_with"]) if saved else None

"""What a worker does with a job, wherever it runs."""

import platform
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from ..baselines.nn import reference_kernels
from ..datasets import Dataset, InputError, Source
from .job import Job
from .machine import describe
from .reading import Reading
from .records import FORMAT, Record, Store
from .tensor_files import load, save
from .training import Setup, Trained, train

LIBRARIES = ("sugarbench", "torch", "torch-geometric", "numba", "numpy", "scipy")


@dataclass(frozen=True)
class Context:
    """Where a job runs. None of it changes the result, beyond rounding on other hardware."""

    store: Store
    plugins: tuple[Path, ...] = ()
    device: str = "cpu"


@dataclass(frozen=True)
class Order:
    job: Job
    readouts: frozenset[str]  # those that are waited for

    def is_done(self, store: Store) -> bool:
        return all(store.find(self.job, readout) for readout in self.readouts)


Report = Callable[[float], None]  # takes the share of the job that is done


def load_data(job: Job) -> Dataset:
    return _load(job.source, job.settings["max_train"], job.settings["max_eval"])


@lru_cache(maxsize=2)
def _load(source: Source, max_train: int, max_eval: int) -> Dataset:
    return source.load().capped(max_train, max_eval)


def fulfil(order: Order, context: Context, report: Report) -> None:
    """Write the job's record. Saved weights are read out again, not retrained."""
    job, store = order.job, context.store
    if replace(job).identity != job.identity:  # the copy works it out afresh, from this process's files
        raise InputError("The data or the method's file changed during the run. Run the command again.")
    lock = store.out / ".locks" / job.key
    lock.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock), reference_kernels(not job.settings["fast"]):
        store.set_aside_damage(job)
        if order.is_done(store):  # by another run that shares the folder
            return
        data = load_data(job)
        setup = Setup(job, data, context.device)
        trained, made_with = _saved_weights(job, store) or _train(setup, store, report)
        reading = Reading(setup, data, trained.weights)
        readouts, predictions = reading.read_all()
        save(store.path(job, ".predictions.pt"), predictions)
        save(store.path(job, ".readouts.pt"), reading.for_predicting())
        members = [history | scores for history, scores in zip(trained.members, reading.member_scores(), strict=True)]
        record = {"format": FORMAT, "key": job.key, **job.identity, "data_hash": data.content_hash, **made_with}
        record |= {"data_notes": [note.partition(":\n")[0] for note in data.notes]}
        record |= {"metric": data.task.metric, "higher_is_better": data.task.higher_is_better}
        store.write(job, record | {"seconds": trained.seconds, "members": members, "readouts": readouts})
        store.discard(job, ".failed.log", ".checkpoint", ".partial")


def _train(setup: Setup, store: Store, report: Report) -> tuple[Trained, Record]:
    trained = train(setup, report, store.path(setup.job, ""))
    made_with = {
        "software": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        "device": setup.device.partition(":")[0],
        "hardware": describe(setup.device),
    }
    save(store.path(setup.job, ".weights.pt"), {"format": FORMAT, "trained": vars(trained), "made_with": made_with})
    return trained, made_with


def _saved_weights(job: Job, store: Store) -> tuple[Trained, Record] | None:
    saved = next(filter(None, map(load, store.paths(job, ".weights.pt"))), None)
    return (Trained(**saved["trained"]), saved["made_with"]) if saved else None

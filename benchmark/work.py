"""What a worker does with a job, wherever it runs."""

import platform
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from ..baselines.nn import reference_kernels
from ..datasets import Dataset, InputError, Source
from .job import Job
from .machine import describe, wait_for
from .reading import Reading
from .records import FORMAT, Record, Store
from .tensor_files import load, save
from .training import Setup, Trained, train

SAMPLE_GRAPHS = 256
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


def estimate(order: Order, context: Context, report: Report) -> float:
    """The job's seconds of training and validation, scaled up from a few steps on a sample of its data."""
    job, data = order.job, load_data(order.job)
    share = min(1.0, max(SAMPLE_GRAPHS, 2 * job.settings["batch_size"]) / len(data.train))
    sample = data.capped(round(share * len(data.train)), max(round(share * len(data.val)), data.task.outputs))
    with reference_kernels(not job.settings["fast"]):
        training = Setup(replace(job, settings=job.settings | {"epochs": 2}), sample, context.device).start()
        for epoch in range(2):  # the first warms up
            began = time.perf_counter()
            training.run_epoch(epoch)
            training.validate()
            wait_for(context.device)
    return (time.perf_counter() - began) / share * job.settings["epochs"]

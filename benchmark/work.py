"""What a worker does with a job, wherever it runs."""

import logging
import pickle
import platform
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import torch
from filelock import FileLock

from ..baselines.nn import reference_kernels
from ..datasets import Dataset, find_source
from ..datasets.files import atomic_write
from .job import Job
from .machine import describe, wait_for
from .reading import Reading
from .records import FORMAT, Record, Store
from .training import Setup, Trained, train

SAMPLE_STEPS = 10
LIBRARIES = ("sugarbench", "torch", "torch-geometric", "numba", "numpy", "scipy")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Context:
    """Where a job runs. None of it changes the result, beyond rounding on other hardware."""

    store: Store
    data_dir: Path
    plugins: tuple[Path, ...] = ()
    device: str = "cpu"


@dataclass(frozen=True)
class Order:
    job: Job
    readouts: frozenset[str]  # those that are waited for

    def is_done(self, store: Store) -> bool:
        return all(store.find(self.job, readout) for readout in self.readouts)


Report = Callable[[float], None]  # takes the share of the job that is done


def load_data(job: Job, data_dir: Path) -> Dataset:
    return _load(job.dataset, data_dir, job.settings["max_train"], job.settings["max_eval"])


@lru_cache(maxsize=2)
def _load(name: str, data_dir: Path, max_train: int, max_eval: int) -> Dataset:
    return find_source(name).load(data_dir).capped(max_train, max_eval)


def fulfil(order: Order, context: Context, report: Report) -> None:
    """Write the job's record. Saved weights are read out again, not retrained."""
    job, store = order.job, context.store
    lock = store.out / ".locks" / job.key
    lock.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock), reference_kernels(not job.settings["fast"]):
        if order.is_done(store):  # by another run that shares the folder
            return
        data = load_data(job, context.data_dir)
        setup = Setup(job, data, context.device)
        trained, made_with = _saved_weights(job, store) or _train(setup, store, report)
        reading = Reading(setup, data, trained.weights)
        readouts, predictions = reading.read_all()
        with atomic_write(store.path(job, ".predictions.pt")) as file:
            torch.save(predictions, file)
        members = [history | scores for history, scores in zip(trained.members, reading.member_scores(), strict=True)]
        record = {"format": FORMAT, "key": job.key, **job.identity, "data_hash": data.content_hash, **made_with}
        record |= {"metric": data.task.metric, "higher_is_better": data.task.higher_is_better}
        outcome = {"seconds": trained.seconds, "members": members, "readouts": readouts}
        store.write(job, record | outcome)
        store.path(job, ".failed.log").unlink(missing_ok=True)


def _train(setup: Setup, store: Store, report: Report) -> tuple[Trained, Record]:
    trained = train(setup, report)
    made_with = {
        "software": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        "device": setup.device.partition(":")[0],
        "hardware": describe(setup.device),
    }
    with atomic_write(store.path(setup.job, ".weights.pt")) as file:
        torch.save({"format": FORMAT, "trained": vars(trained), "made_with": made_with}, file)
    return trained, made_with


def _saved_weights(job: Job, store: Store) -> tuple[Trained, Record] | None:
    for path in store.paths(job, ".weights.pt"):
        try:
            saved = torch.load(path, weights_only=True)
            return Trained(**saved["trained"]), saved["made_with"]
        except (OSError, RuntimeError, EOFError, KeyError, pickle.UnpicklingError):
            log.warning("The weights %s are damaged, and are ignored.", path)
    return None


def estimate(order: Order, context: Context, report: Report) -> float:
    """The job's seconds of training and validation, scaled up from a few steps on a sample of its data."""
    job, data = order.job, load_data(order.job, context.data_dir)
    share = min(1.0, SAMPLE_STEPS * job.settings["batch_size"] / len(data.train))
    sample = data.capped(round(share * len(data.train)), max(round(share * len(data.val)), data.task.outputs))
    with reference_kernels(not job.settings["fast"]):
        training = Setup(replace(job, settings=job.settings | {"epochs": 2}), sample, context.device).start()
        for epoch in range(2):  # the first warms up
            began = time.perf_counter()
            training.run_epoch(epoch)
            training.validate()
            wait_for(context.device)
    return (time.perf_counter() - began) / share * job.settings["epochs"]

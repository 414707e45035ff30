"""What a worker does with its jobs, wherever it runs."""

import platform
import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from ...baselines.nn import reference_kernels
from ...datasets import InputError
from ...datasets.core.code_hash import users_modules
from ..planning.job import Job
from ..records.record import FORMAT
from ..records.store import Store
from ..records.tensor_files import load, save
from ..training.checkpoints import Checkpoints
from ..training.procedures import ROUTINES, Wanted
from ..training.status import OnProgress
from ..training.trainer import Trained
from .hardware import describe
from .recording import record_job
from .tensorboard import also_writing

LIBRARIES = ("sugarbench", "torch", "torch-geometric", "numba", "numpy", "scipy")


@dataclass(frozen=True)
class Context:
    """Where a job runs. None of it changes the result, beyond rounding on other hardware."""

    store: Store
    plugins: tuple[Path, ...] = ()
    device: str = "cpu"
    deadline: float | None = None  # when the run stops, as `time.time()`
    tensorboard: bool = False


@dataclass(frozen=True)
class JobRequest:
    """A job, and what a table or a search wants of it."""

    job: Job
    wanted: Wanted

    def is_done(self, store: Store) -> bool:
        """Whether a record has all of that."""
        return all(store.find(self.job, reading, self.wanted.with_test) for reading in self.wanted.readings)

    def has_weights(self, store: Store) -> bool:
        """Whether it is trained, and only has to be scored."""
        return _saved_weights(self, store) is not None


Bundle = tuple[JobRequest, ...]  # jobs that one worker takes together, and stacks if it can


def kernels_for(job: Job) -> AbstractContextManager[None]:
    """A block in which the job runs on our compiled kernels or, with `fast=false`, on plain PyTorch."""
    return reference_kernels(not job.settings.get("fast", True))


def run_jobs(bundle: Bundle, context: Context, on_progress: OnProgress) -> dict[str, str]:
    """Write the jobs' records, from saved weights if they have any. Returns the failures' tracebacks, by key."""
    store, errors = context.store, dict[str, str]()
    if any(replace(request.job).identity != request.job.identity for request in bundle):  # a copy works it out afresh
        raise InputError("The data or the method's file changed during the run. Run the command again.")
    (store.out / ".locks").mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        for key in sorted(request.job.key for request in bundle):  # in one order, so that two runs cannot deadlock
            held.enter_context(FileLock(store.out / ".locks" / key))
        held.enter_context(kernels_for(bundle[0].job))
        untrained = {}
        for request in bundle:
            store.set_aside_damage(request.job)
            if request.is_done(store):  # by another run that shares the folder
                continue
            if saved := _saved_weights(request, store):
                with _noting(errors, request.job):
                    record_job(request.job, request.wanted, *saved, store, context.device)
            else:
                untrained[request.job.key] = request
        if untrained and context.tensorboard:
            on_progress = held.enter_context(
                also_writing(on_progress, [each.job for each in untrained.values()], store)
            )
        if untrained:
            _train(untrained, context, on_progress, errors)
    return errors


def _train(requests: dict[str, JobRequest], context: Context, on_progress: OnProgress, errors: dict[str, str]) -> None:
    store, device, jobs = context.store, context.device, [request.job for request in requests.values()]
    data, modules = jobs[0].load_data(), set(sys.modules)
    made_with: dict[str, Any] = {
        "software": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        "device": device.partition(":")[0],
        "hardware": describe(device),
    }

    def checkpoints_of(job: Job) -> Checkpoints:
        return Checkpoints(store.path(job, ""), device, context.deadline)

    for results in ROUTINES[jobs[0].source.procedure].train(jobs, data, device, checkpoints_of, on_progress):
        _require_keyed(jobs[0], sys.modules.keys() - modules)
        made_with["stacked_jobs"] = len(results)
        for job, trained in results:  # all weights are safe before any is scored
            with _noting(errors, job):
                if isinstance(trained, Exception):
                    raise trained
                save(
                    store.path(job, ".weights.pt"), {"format": FORMAT, "trained": vars(trained), "made_with": made_with}
                )
        for job, trained in results:
            if isinstance(trained, Trained) and job.key not in errors:
                with _noting(errors, job):
                    record_job(job, requests[job.key].wanted, trained, made_with, store, device)


@contextmanager
def _noting(errors: dict[str, str], job: Job) -> Iterator[None]:
    try:
        yield
    except Exception:
        errors[job.key] = traceback.format_exc()


def _require_keyed(job: Job, imported: set[str]) -> None:
    """A helper that is first found during training is in no key, so an edit of it would leave a stale score."""
    for name, file in users_modules(imported if job.code else ()).items():
        if file not in job.code:
            del sys.modules[name]  # so that the next job notices it too
            raise InputError(
                f"{job.model_spec.name} imports {file} only while it trains. Import it at the top of your file."
            )


def _saved_weights(request: JobRequest, store: Store) -> tuple[Trained, dict[str, Any]] | None:
    """The weights of release 0.1 serve only the rule `val`."""
    for saved in filter(None, map(load, store.paths(request.job, ".weights.pt"))):
        trained = Trained(**saved["trained"])
        if all(reading.rule in trained.by_rule for reading in request.wanted.readings):
            return trained, saved["made_with"]
    return None

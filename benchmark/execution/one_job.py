"""What a worker does with a job, wherever it runs."""

import platform
import sys
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from ...baselines.nn import reference_kernels
from ...datasets import Dataset, InputError
from ...datasets.core.code_hash import users_modules
from ..planning.job import MEAN_MEMBER, SINGLE, Job
from ..planning.reading import Reading
from ..records import predictions
from ..records.record import FORMAT, Record
from ..records.store import Store, read_record
from ..records.tensor_files import load, save
from ..training.loop import Trained, problem_of
from ..training.procedures import ROUTINES, Scored, Wanted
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
    """A job, and what a table or a search wants of it."""

    job: Job
    wanted: Wanted

    def is_done(self, store: Store) -> bool:
        """Whether a record has all of that."""
        return all(store.find(self.job, reading, self.wanted.with_test) for reading in self.wanted.readings)

    def has_weights(self, store: Store) -> bool:
        """Whether it is trained, and only has to be scored."""
        return _saved_weights(self, store) is not None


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
        trained, made_with = _saved_weights(request, store) or _train(job, data, context, on_progress)
        scored = ROUTINES[job.source.procedure].score(job, data, context.device, trained, _with_earlier(request, store))
        _save_predictions(job, data, scored, store)
        store.write(job, _record(job, data, trained, scored, made_with))
        store.discard(job, ".failed.log", ".checkpoint", ".partial")


def _with_earlier(request: JobRequest, store: Store) -> Wanted:
    """The new record takes the place of any earlier one, so it must have that one's readings too."""
    path, model_spec = store.path(request.job, ".json"), request.job.model_spec
    earlier = read_record(path) if path.exists() else None
    if earlier is None:
        return request.wanted
    readings = [Reading.named(name) for name in earlier.readouts]
    known = [reading for reading in readings if reading.readout in (*model_spec.readouts, SINGLE, MEAN_MEMBER)]
    further = [reading for reading in known if reading.rule != "val" or earlier.is_trial]
    return Wanted(request.wanted.readings.union(further), request.wanted.with_test or not earlier.is_trial)


def _save_predictions(job: Job, data: Dataset, scored: Scored, store: Store) -> None:
    """Also what, with the weights, rebuilds every read-out without the data. A trial has neither."""
    if not any(scored.predictions.values()):
        return
    save(store.path(job, ".predictions.pt"), scored.predictions)
    if not job.source.follows.labels_graphs:
        return
    compact = {name: predictions.packed(splits["test"], data.task) for name, splits in scored.predictions.items()}
    predictions.save(store.path(job, predictions.SUFFIX), compact)
    problem = asdict(problem_of(job, data))
    for_predicting = {
        "settings": job.settings,
        "task": (type(data.task).__name__, problem.pop("task")),
        "problem": problem,
        "classes": data.class_names,
        "readouts": scored.replays,
        "standardised": data.standardised,
        "fingerprints": data.train.fields.get("fingerprint"),
    }
    save(store.path(job, ".readouts.pt"), for_predicting)


def _record(job: Job, data: Dataset, trained: Trained, scored: Scored, made_with: dict[str, Any]) -> Record:
    member_scores = scored.members or [{} for _ in trained.members]
    notes = [*data.notes, job.model_spec.method.departure(data.task)]
    if job.pool_settings.get("shared_epochs"):
        notes.append("Sharing a pool's first epochs is our addition, and not in the methods' papers")
    optional: dict[str, Any] = {
        "details": scored.details,
        "traits_by_base": scored.traits_by_base,
        "losses": trained.losses,
    }
    return Record(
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
        members=[history | scores for history, scores in zip(trained.members, member_scores, strict=True)],
        chance=scored.chance,
        readouts=scored.readouts,
        **{name: part for name, part in optional.items() if part},
    )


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


def _saved_weights(request: JobRequest, store: Store) -> tuple[Trained, dict[str, Any]] | None:
    """The weights of release 0.1 serve only the rule `val`."""
    for saved in filter(None, map(load, store.paths(request.job, ".weights.pt"))):
        trained = Trained(**saved["trained"])
        if all(reading.rule in trained.by_rule for reading in request.wanted.readings):
            return trained, saved["made_with"]
    return None

"""Scoring a trained job, and writing its record with the files beside it."""

from dataclasses import asdict
from typing import Any

from ...datasets import Dataset
from ..planning.job import MEAN_MEMBER, SINGLE, Job
from ..planning.reading import Reading
from ..records import predictions
from ..records.record import FORMAT, Record
from ..records.store import Store, read_record
from ..records.tensor_files import save
from ..training.data import problem_of
from ..training.procedures import ROUTINES, Scored, Wanted
from ..training.trainer import Trained


def record_job(
    job: Job, wanted: Wanted, trained: Trained, made_with: dict[str, Any], store: Store, device: str
) -> None:
    """`made_with` are the record's fields that say where it was trained."""
    data = job.load_data()
    scored = ROUTINES[job.source.procedure].score(job, data, device, trained, _with_earlier(job, wanted, store))
    _save_predictions(job, data, scored, store)
    store.write(job, _record(job, data, trained, scored, made_with))
    store.discard(job, ".failed.log", ".checkpoint", ".partial")


def _with_earlier(job: Job, wanted: Wanted, store: Store) -> Wanted:
    """The new record takes the place of any earlier one, so it must have that one's readings too."""
    path, model_spec = store.path(job, ".json"), job.model_spec
    earlier = read_record(path) if path.exists() else None
    if earlier is None:
        return wanted
    readings = [Reading.named(name) for name in earlier.readouts]
    known = [reading for reading in readings if reading.readout in (*model_spec.readouts, SINGLE, MEAN_MEMBER)]
    further = [reading for reading in known if reading.rule != "val" or earlier.is_trial]
    return Wanted(wanted.readings.union(further), wanted.with_test or not earlier.is_trial)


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
        outputs=data.task.outputs,
        higher_is_better=data.task.higher_is_better,
        seconds=trained.seconds,
        members=[history | scores for history, scores in zip(trained.members, member_scores, strict=True)],
        chance=scored.chance,
        readouts=scored.readouts,
        **{name: part for name, part in optional.items() if part},
    )

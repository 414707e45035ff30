"""Why a job is trained again, and the rule that a column's records share their data."""

from collections import defaultdict
from collections.abc import Iterable

from ...datasets import InputError
from ...datasets.core.code_hash import Code
from ..planning.job import Job
from ..planning.plan import Plan
from .record import Record
from .store import Store


def reasons_to_retrain(jobs: Iterable[Job], store: Store) -> list[str]:
    """A sentence for each change that has outdated a record of these jobs."""
    methods, without_weights = defaultdict(list), []
    for job in jobs:
        outdated = [record for record in store.relatives(job) if _has_the_choices_of(job, record)]
        if any(record.key == job.key and not record.is_trial for record in outdated):
            without_weights.append(job.model_spec.name)
        elif changes := min((_changes(job, record) for record in outdated), key=len, default=None):
            methods[" and ".join(changes)].append(job.model_spec.name)
    reasons = [
        f"The earlier records of {', '.join(dict.fromkeys(names))} are out of date, since {change} changed."
        for change, names in methods.items()
    ]
    if without_weights:
        reasons.append(
            f"The earlier records of {', '.join(dict.fromkeys(without_weights))} lack this read-out or selection rule, "
            "and have no weights that it could be scored from."
        )
    return reasons


def changed_code(code: Code, record: Record) -> str:
    """In words, the part of `code` that `record` was not made with."""
    edited = [str(file) for file, stamp in code.items() if stamp not in (record.code or ())]
    return f"the code in {', '.join(edited)}" if edited and record.code is not None else "the code or its version"


def _has_the_choices_of(job: Job, record: Record) -> bool:
    """A new version of a data set may have other options."""
    before, now = record.dataset, job.identity["dataset"]
    is_same_data = before["options"] == now["options"] or before["version"] != now["version"]
    return is_same_data and record.settings == job.identity["settings"]


def _changes(job: Job, record: Record) -> list[str]:
    changes = []
    if record.dataset != job.identity["dataset"]:
        changes.append(f"the data of {job.dataset}")
    if record.protocol != job.identity["protocol"] or record.versions != job.identity["versions"]:
        changes.append(changed_code(job.code, record))
    return changes


def require_same_data(plan: Plan, store: Store, to_train: Iterable[Job] = ()) -> None:
    """One key can stand for two sets of graphs, as when two versions of RDKit read a file differently."""
    origins: dict[tuple[str, tuple[int, int]], dict[str, str]] = defaultdict(dict)
    jobs = {run.job.key: run for run in plan.runs if not run.job.source.rounds}
    for run in jobs.values():
        if found := store.find(run.job, run.reading):
            origins[run.job.dataset, run.job.caps].setdefault(found[1].data_hash, str(found[0]))
    for job in {(job.dataset, job.caps): job for job in to_train if job.key in jobs}.values():
        if (job.dataset, job.caps) in origins:
            origins[job.dataset, job.caps].setdefault(job.load_data().content_hash, "the data as it is built here")
    for (dataset, _), by_hash in origins.items():
        if len(by_hash) > 1:
            raise InputError(
                f"The column {dataset} would mix different graphs: those of {' and of '.join(by_hash.values())}. "
                "Leave out the --reuse folder that holds the others, or choose a new --out."
            )

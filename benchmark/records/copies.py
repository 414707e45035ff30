"""Records that were made from another copy of a data set than the one that would be downloaded."""

import logging
from dataclasses import replace

from ...datasets.storage.files import digest
from ..planning.job import Job
from ..planning.plan import Choices, Plan, make_plan
from ..planning.table import Table
from .store import Store

log = logging.getLogger(__name__)


def plan_for_records(table: Table, choices: Choices, store: Store) -> Plan:
    """The plan, in which a column whose files are not at hand is of the copy that its records were made from."""
    plan, checksums = make_plan(table, choices), {}
    for name, request in plan.requests.items():
        if not request.source.lacks or "checksum" not in request.accepted:
            continue
        jobs = {run.job.key: run.job for run in plan.runs if run.job.dataset == name}
        recorded = [checksum for job in jobs.values() for checksum in _recorded_checksums(job, store)]
        if recorded and not set(recorded) & set(request.source.checksums.values()):
            checksums[name] = max(recorded, key=recorded.count)
    if not checksums:
        return plan
    log.info("As in the records, another copy than the default download is used for %s.", ", ".join(checksums))
    return make_plan(table, replace(choices, checksums=checksums))


def _recorded_checksums(job: Job, store: Store) -> list[str]:
    """Of the records whose key would be the job's if its data had their checksum."""
    found = []
    for record in store.relatives(job):
        checksums, dataset = record.dataset["checksums"], job.identity["dataset"]
        key = digest(job.identity | {"dataset": dataset | {"checksums": checksums}})
        if key == record.key and checksums.keys() == dataset["checksums"].keys():
            found += checksums.values()
    return found

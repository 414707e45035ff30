"""Records that were made from another copy of a data set than the one that would be downloaded."""

import logging
from dataclasses import replace

from ...datasets import Source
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
        recorded = _recorded_checksums(request.source, store)
        if recorded and not set(recorded) & set(request.source.checksums.values()):
            checksums[name] = max(recorded, key=recorded.count)
    if not checksums:
        return plan
    log.info("As in the records, another copy than the default download is used for %s.", ", ".join(checksums))
    return make_plan(table, replace(choices, checksums=checksums))


def _recorded_checksums(source: Source, store: Store) -> list[str]:
    """One for each record of this data set, whatever its method, so that a new row meets the same graphs."""
    found = []
    for record in store.of_dataset(source.name):
        checksums = record.dataset["checksums"]
        if record.dataset["version"] == source.version and checksums.keys() == source.checksums.keys():
            found += checksums.values()
    return found

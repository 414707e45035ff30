"""Measures that are worked out when a table is made, from the test predictions beside a record."""

from pathlib import Path

from ...datasets import InputError
from ...datasets.core.groups import by_environment, worst_group
from ..planning.job import MEAN_MEMBER
from ..planning.measures import find_measure
from ..planning.plan import Plan, Run
from ..records import predictions
from ..records.record import Record


def derived_scores(plan: Plan, run: Run, path: Path, record: Record) -> dict[str, float | None]:
    """The table's measures that a user has registered, and `worst_group` where the record's is lacking or may be old.

    A run without predictions, such as an exported one of release 0.1, has none of them.
    """
    job, source = run.job, run.job.source
    functions = {name: compute for name in plan.table.measures if (compute := find_measure(name).compute)}
    is_lacking = "worst_group" in plan.table.measures and record.format == 1
    is_users = source is not job.data_request.declared  # whose groups may have changed, since they are in no key
    has_file = any(path.with_suffix(suffix).exists() for suffix in (predictions.SUFFIX, ".predictions.pt"))
    if not (functions or is_lacking or is_users) or not has_file:
        return {}
    if not source.follows.labels_graphs or run.reading.readout == MEAN_MEMBER:
        return {}

    data = job.load_data()
    if data.content_hash != record.data_hash and not source.rounds:
        raise InputError(
            f"{path} was scored on other graphs than {job.dataset} has here, so its predictions fit no new measure. "
            "Leave out the measure, or the --reuse folder."
        )
    values = predictions.load(path, run.reading.name, data.task)
    if values is None:
        return {}
    scores: dict[str, float | None] = {}
    if is_lacking or is_users:
        groups = source.groups or by_environment(data)
        scores["worst_group"] = worst_group(values, data.test, data.task, groups) if groups else None
    for name, compute in functions.items():
        try:
            scores[name] = float(
                compute(values.clone(), data.test.select(range(len(data.test))))
            )  # copies, which it may change
        except Exception as error:
            raise InputError(
                f"The measure {name} failed on {job}: {type(error).__name__}: {error}. "
                "Correct it and run the command again, which trains nothing anew."
            ) from error
    return scores

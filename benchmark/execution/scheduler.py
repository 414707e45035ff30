"""Training whatever a list of runs still lacks."""

from __future__ import annotations

import heapq
import logging
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from tqdm import tqdm

from ...datasets import InputError
from ...datasets.core.dataset import ID_VAL
from ...datasets.core.errors import counted
from ...datasets.core.source import UNVERIFIED
from ...datasets.storage.files import write_text
from ...datasets.text.vectors import bert_on
from ..planning.job import Job
from ..planning.reading import Reading
from ..training.loop import require_suitable
from ..training.procedures import Wanted
from .forecast import kind_of, seconds_per_node
from .one_job import Context, JobRequest, run_job
from .slurm import Cluster, describe_requests
from .workers import Workers

WORTH_MEASURING = 20_000_000  # nodes seen in training, by all members of all jobs
MOST_LISTED = 20  # rows of a file, in one note
LOG_INTERVAL = 60  # seconds between updates of the progress bar when it goes to a file
NO_ID_VAL = (
    "It has no validation split that is drawn like its training data, which select=id needs. "
    "Leave it out with --datasets, or select by val or last."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scheduler:
    """Prepares the data, orders the jobs, and hands them to local workers or, with `slurm` options, to a cluster."""

    context: Context
    devices: list[str]
    workers: int
    slurm: Mapping[str, str] | None = None

    def missing(self, needs: Iterable[tuple[Job, Reading]], with_test: bool = True) -> list[JobRequest]:
        """A request for each job whose record lacks a reading that is needed."""
        jobs, readings = {}, defaultdict(set)
        for job, reading in needs:
            jobs[job.key] = job
            readings[job.key].add(reading)
        requests = [JobRequest(job, Wanted(frozenset(readings[key]), with_test)) for key, job in jobs.items()]
        return [request for request in requests if not request.is_done(self.context.store)]

    def forecast(self, requests: Sequence[JobRequest]) -> str:
        """In words: how long the jobs would take here, from a few timed steps, and what SLURM would be asked."""
        nodes = self._prepare_data(requests)
        with self._start() as workers:
            estimate = self._describe(requests, self._measure(workers, requests, nodes))
        return estimate if self.slurm is None else f"{estimate}\n{describe_requests(self.slurm, len(requests))}"

    def run(self, requests: Sequence[JobRequest]) -> int:
        """Seed by seed, and within a seed the longest job first. Returns how many failed."""
        nodes = self._prepare_data(requests)
        costs = {o.job.key: float(nodes[o.job.key] * o.job.settings["epochs"] * o.job.members) for o in requests}
        if self.slurm is not None:
            return self._train(Cluster(self.slurm, self.context), _in_turn(requests, costs), costs)
        with self._start() as workers:
            if sum(costs.values()) > WORTH_MEASURING:
                costs = self._measure(workers, requests, nodes)
                log.info("%s", self._describe(requests, costs))
            return self._train(workers, _in_turn(requests, costs), costs)

    def _start(self) -> Workers:
        return Workers(self.workers, self.devices, self.context)

    def _prepare_data(self, requests: Sequence[JobRequest]) -> dict[str, int]:
        """Build and check all data before any training. Returns the nodes in each job's training graphs."""
        sizes, notes, errors = {}, list[str](), []
        by_id = {request.job.key for request in requests if any(each.rule == "id" for each in request.wanted.readings)}
        for _, group in groupby(sorted((request.job for request in requests), key=_dataset), _dataset):
            jobs = list(group)
            try:
                for job in jobs:
                    with bert_on(self.devices[0]):
                        data = job.load_data()
                    require_suitable(job, data)
                    if job.key in by_id and ID_VAL not in data.splits:
                        raise InputError(NO_ID_VAL)
                    sizes[job.key] = int(data.train.node_counts.sum())
            except InputError as error:
                errors.append(f"{jobs[0].dataset}: {error}")
                continue
            if jobs[0].source.provenance == UNVERIFIED:
                notes.append(f"{jobs[0].dataset} is unverified: {UNVERIFIED.difference}.")
            if data.label_rule:
                notes.append(f"Labels of {jobs[0].dataset}: {data.label_rule}.")
            notes += map(shortened, data.notes)
        for note in dict.fromkeys(notes):
            log.warning("%s", note)
        if errors:
            raise InputError("\n".join(errors))
        return sizes

    def _measure(self, workers: Workers, requests: Sequence[JobRequest], nodes: dict[str, int]) -> dict[str, float]:
        """Seconds for each job. A job that cannot be measured will fail when it is trained, and say why then."""
        samples = list({kind_of(request.job): request for request in requests}.values())
        samples.sort(key=lambda request: request.job.dataset)
        outcomes = tqdm(workers.map(seconds_per_node, samples), "Timing", len(samples), leave=False, disable=None)
        rates = {kind_of(outcome.request.job): outcome.value or 0.0 for outcome in outcomes}
        return {request.job.key: rates[kind_of(request.job)] * nodes[request.job.key] or 1.0 for request in requests}

    def _describe(self, requests: Sequence[JobRequest], seconds: dict[str, float]) -> str:
        ends = [0.0] * max(self.workers, 1)
        for request in _in_turn(requests, seconds):
            heapq.heapreplace(ends, ends[0] + seconds[request.job.key])
        return (
            f"Measured on this machine, that is about {_duration(max(ends))} with {counted(len(ends), 'worker')} "
            f"on {', '.join(self.devices)} ({_duration(sum(ends))} of work in all)."
        )

    def _train(self, workers: Workers | Cluster, requests: Sequence[JobRequest], costs: dict[str, float]) -> int:
        done: dict[str, float] = defaultdict(float)
        failed = 0
        with tqdm(
            total=sum(costs.values()),
            desc=f"0/{len(requests)} jobs",
            bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left",
            smoothing=0,
            miniters=0,
            mininterval=0.5 if sys.stderr.isatty() else LOG_INTERVAL,
        ) as bar:

            def advance(request: JobRequest, share: float) -> None:
                key = request.job.key
                bar.update(min((share - done[key]) * costs[key], bar.total - bar.n))
                done[key] = share

            for count, outcome in enumerate(workers.map(run_job, requests, advance), 1):
                bar.set_description_str(f"{count}/{len(requests)} jobs", refresh=False)
                advance(outcome.request, 1.0)
                if outcome.error:
                    failed += 1
                    bar.write(self._log_failure(outcome.request.job, outcome.error), file=sys.stderr)
        return failed

    def _log_failure(self, job: Job, error: str) -> str:
        path = self.context.store.path(job, ".failed.log")
        with suppress(OSError):  # a full disk may be the very cause
            write_text(path, error)
        return f"Failed: {job}. {error.strip().splitlines()[-1]} The log is {path}"


def shortened(note: str) -> str:
    """A note with only the first rows of its list."""
    lines = note.split("\n")
    if len(lines) <= MOST_LISTED + 2:
        return note
    rest = f"  and {len(lines) - 1 - MOST_LISTED} more, which `sugarbench data describe` lists"
    return "\n".join([*lines[: MOST_LISTED + 1], rest])


def _dataset(job: Job) -> str:
    return job.dataset


def _in_turn(requests: Sequence[JobRequest], costs: dict[str, float]) -> list[JobRequest]:
    return sorted(requests, key=lambda request: (request.job.seed, -costs[request.job.key]))


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 90 * 60 else f"{seconds / 3600:.1f} hours"

"""Training whatever a list of runs still lacks."""

from __future__ import annotations

import heapq
import logging
import time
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
from ..training.data import require_suitable
from ..training.procedures import Forecast, Wanted
from ..training.status import EpochEnd
from .bundles import Size, bundled, divided, kind_of
from .display import Display
from .forecast import forecast
from .one_job import Bundle, Context, JobRequest, run_jobs
from .slurm import Cluster, asks_for_gpus, describe_requests
from .workers import Outcome, Workers

WORTH_MEASURING = 20_000_000  # nodes seen in training, by all members of all jobs
MOST_LISTED = 20  # rows of a file, in one note
NO_ID_VAL = (
    "It has no validation split that is drawn like its training data, which select=id needs. "
    "Leave it out with --datasets, or select by val or last."
)

log = logging.getLogger(__name__)


class TimeIsUp(BaseException):
    """The run's time limit is reached. Like Ctrl-C, it is no job's failure."""


@dataclass(frozen=True)
class Scheduler:
    """Prepares the data, orders the jobs, and hands them to local workers or, with `slurm` options, to a cluster."""

    context: Context
    devices: list[str]
    workers: int
    slurm: Mapping[str, str] | None = None
    stack: int | None = None  # the most jobs that are trained as one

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
        sizes = self._prepare_data(requests)
        bundles = self._bundles(requests, sizes)
        with self._start() as workers:
            estimate = self._describe(*self._measure(workers, bundles, sizes))
        return estimate if self.slurm is None else f"{estimate}\n{describe_requests(self.slurm, len(bundles))}"

    def run(self, requests: Sequence[JobRequest]) -> int:
        """Until all have ended, or the deadline has come. Returns how many failed."""
        sizes = self._prepare_data(requests)
        bundles, jobs = self._bundles(requests, sizes), [request.job for request in requests]
        costs = {job.key: float(sizes[job.key].nodes * job.settings["epochs"] * job.members) for job in jobs}
        if self.slurm is not None:
            return self._train(Cluster(self.slurm, self.context), _in_turn(bundles, costs), costs)
        with self._start() as workers:
            is_long = sum(costs.values()) > WORTH_MEASURING and self.context.deadline is None
            if is_long and not all(request.has_weights(self.context.store) for request in requests):
                bundles, costs = self._measure(workers, bundles, sizes)
                log.info("%s", self._describe(bundles, costs))
            return self._train(workers, _in_turn(bundles, costs), costs)

    def _start(self) -> Workers:
        return Workers(self.workers, self.devices, self.context)

    def _bundles(self, requests: Sequence[JobRequest], sizes: Mapping[str, Size]) -> list[Bundle]:
        """A cluster has many cores, so there only jobs for GPUs are stacked unasked."""
        if self.slurm is None:
            return bundled(requests, sizes, on_gpu="cpu" not in self.devices, limit=self.stack, workers=self.workers)
        on_gpu = asks_for_gpus(self.slurm) and self.context.device != "cpu"
        return bundled(requests, sizes, on_gpu=on_gpu, limit=self.stack or (None if on_gpu else 1), workers=1)

    def _prepare_data(self, requests: Sequence[JobRequest]) -> dict[str, Size]:
        """Build and check all data before any training. Returns its size for each job, by key."""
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
                    sizes[job.key] = Size(len(data.train), int(data.train.node_counts.sum()))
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

    def _measure(
        self, workers: Workers, bundles: Sequence[Bundle], sizes: Mapping[str, Size]
    ) -> tuple[list[Bundle], dict[str, float]]:
        """The bundles, with those undone that cannot be stacked, and the seconds for each job.

        A job that cannot be measured will fail when it is trained, and say why then.
        """
        samples = {kind_of(bundle[0].job): bundle for bundle in sorted(bundles, key=len)}
        in_turn = sorted(samples.values(), key=lambda bundle: bundle[0].job.dataset)
        outcomes = tqdm(workers.map(forecast, in_turn), "Timing", len(samples), leave=False, disable=None)
        found = {kind_of(outcome.bundle[0].job): outcome.value or Forecast(0.0) for outcome in outcomes}
        parts, seconds = list[Bundle](), dict[str, float]()
        for bundle in bundles:
            each = found[kind_of(bundle[0].job)]
            parts += [bundle] if each.stacks else divided(bundle, len(bundle))
            seconds |= {request.job.key: each.seconds * sizes[request.job.key].nodes or 1.0 for request in bundle}
        return parts, seconds

    def _describe(self, bundles: Sequence[Bundle], seconds: dict[str, float]) -> str:
        ends = [0.0] * max(self.workers, 1)
        for bundle in _in_turn(bundles, seconds):
            heapq.heapreplace(ends, ends[0] + _cost(bundle, seconds))
        stacks = [len(bundle) for bundle in bundles if len(bundle) > 1]
        return (
            f"Measured on this machine, that is about {_duration(max(ends))} with {counted(len(ends), 'worker')} "
            f"on {', '.join(self.devices)} ({_duration(sum(ends))} of work in all)."
        ) + (f" {sum(stacks)} jobs are trained in {counted(len(stacks), 'stack')}." if stacks else "")

    def _train(self, workers: Workers | Cluster, bundles: list[Bundle], costs: dict[str, float]) -> int:
        """If a whole bundle is lost, as when its worker dies, its jobs get a second try alone."""
        display, failed = Display((request.job for bundle in bundles for request in bundle), costs), 0

        def watch(epochs: Sequence[EpochEnd]) -> None:
            display.note(epochs)
            if self.context.deadline is not None and time.time() >= self.context.deadline:
                raise TimeIsUp

        with display, suppress(TimeIsUp):
            while bundles:
                watch([])
                outcomes, bundles = workers.map(run_jobs, bundles, watch), list[Bundle]()
                for outcome in outcomes:
                    if len(outcome.bundle) > 1 and self._is_lost(outcome):
                        bundles += divided(outcome.bundle, len(outcome.bundle))
                        continue
                    for request in outcome.bundle:
                        display.end(request.job)
                        if error := outcome.error or outcome.value.get(request.job.key):
                            failed += 1
                            display.say(self._log_failure(request.job, error))
                    watch([])
        if display.ended < len(costs) and self.context.deadline is not None:
            log.warning("The time limit is reached. The same command carries on from here.")
        return failed

    def _is_lost(self, outcome: Outcome) -> bool:
        """On a GPU, one job's fault can ruin the process for all."""
        is_all_on_cpus = self.slurm is None and set(self.devices) == {"cpu"}
        return bool(outcome.error) or (not is_all_on_cpus and len(outcome.value) == len(outcome.bundle))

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


def _in_turn(bundles: Sequence[Bundle], costs: dict[str, float]) -> list[Bundle]:
    """By their first seed, and then the longest first."""
    return sorted(bundles, key=lambda bundle: (bundle[0].job.seed, -_cost(bundle, costs)))


def _cost(bundle: Bundle, costs: dict[str, float]) -> float:
    return sum(costs[request.job.key] for request in bundle)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 90 * 60 else f"{seconds / 3600:.1f} hours"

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
from ...datasets.core.source import UNVERIFIED
from ...datasets.storage.files import write_text
from ...datasets.text.vectors import bert_on
from ..planning.job import Job
from ..training.loop import require_suitable
from .forecast import kind_of, seconds_per_node
from .one_job import Context, Order, fulfil
from .slurm import Cluster, describe_requests
from .workers import Workers

WORTH_MEASURING = 20_000_000  # nodes seen in training, by all members of all jobs
MOST_LISTED = 20  # rows of a file, in one note
LOG_INTERVAL = 60  # seconds between updates of the progress bar when it goes to a file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runner:
    context: Context
    devices: list[str]
    workers: int
    slurm: Mapping[str, str] | None = None

    def missing(self, needs: Iterable[tuple[Job, str]]) -> list[Order]:
        """An order for each job whose record lacks a read-out that is needed."""
        jobs, readouts = {}, defaultdict(set)
        for job, readout in needs:
            jobs[job.key] = job
            readouts[job.key].add(readout)
        orders = [Order(job, frozenset(readouts[key])) for key, job in jobs.items()]
        return [order for order in orders if not order.is_done(self.context.store)]

    def forecast(self, orders: Sequence[Order]) -> str:
        nodes = self._prepare_data(orders)
        with self._start() as workers:
            estimate = self._describe(orders, self._measure(workers, orders, nodes))
        return estimate if self.slurm is None else f"{estimate}\n{describe_requests(self.slurm, len(orders))}"

    def run(self, orders: Sequence[Order]) -> int:
        """Seed by seed, and within a seed the longest job first. Returns how many failed."""
        nodes = self._prepare_data(orders)
        costs = {o.job.key: float(nodes[o.job.key] * o.job.settings["epochs"] * o.job.members) for o in orders}
        if self.slurm is not None:
            return self._train(Cluster(self.slurm, self.context), _in_turn(orders, costs), costs)
        with self._start() as workers:
            if sum(costs.values()) > WORTH_MEASURING:
                costs = self._measure(workers, orders, nodes)
                log.info("%s", self._describe(orders, costs))
            return self._train(workers, _in_turn(orders, costs), costs)

    def _start(self) -> Workers:
        return Workers(self.workers, self.devices, self.context)

    def _prepare_data(self, orders: Sequence[Order]) -> dict[str, int]:
        """Build and check all data before any training. Returns the nodes in each job's training graphs."""
        sizes, notes, errors = {}, list[str](), []
        for _, group in groupby(sorted((order.job for order in orders), key=_dataset), _dataset):
            jobs = list(group)
            try:
                for job in jobs:
                    with bert_on(self.devices[0]):
                        data = job.load_data()
                    require_suitable(job, data)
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

    def _measure(self, workers: Workers, orders: Sequence[Order], nodes: dict[str, int]) -> dict[str, float]:
        """Seconds for each job. A job that cannot be measured will fail when it is trained, and say why then."""
        samples = list({kind_of(order.job): order for order in orders}.values())
        samples.sort(key=lambda order: order.job.dataset)
        outcomes = tqdm(workers.map(seconds_per_node, samples), "Timing", len(samples), leave=False, disable=None)
        rates = {kind_of(outcome.order.job): outcome.value or 0.0 for outcome in outcomes}
        return {order.job.key: rates[kind_of(order.job)] * nodes[order.job.key] or 1.0 for order in orders}

    def _describe(self, orders: Sequence[Order], seconds: dict[str, float]) -> str:
        ends = [0.0] * max(self.workers, 1)
        for order in _in_turn(orders, seconds):
            heapq.heapreplace(ends, ends[0] + seconds[order.job.key])
        return (
            f"Measured on this machine, that is about {_duration(max(ends))} with {len(ends)} "
            f"worker{'s' * (len(ends) > 1)} on {', '.join(self.devices)} ({_duration(sum(ends))} of work in all)."
        )

    def _train(self, workers: Workers | Cluster, orders: Sequence[Order], costs: dict[str, float]) -> int:
        done: dict[str, float] = defaultdict(float)
        failed = 0
        with tqdm(
            total=sum(costs.values()),
            desc=f"0/{len(orders)} jobs",
            bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left",
            smoothing=0,
            miniters=0,
            mininterval=0.5 if sys.stderr.isatty() else LOG_INTERVAL,
        ) as bar:

            def advance(order: Order, share: float) -> None:
                key = order.job.key
                bar.update(min((share - done[key]) * costs[key], bar.total - bar.n))
                done[key] = share

            for count, outcome in enumerate(workers.map(fulfil, orders, advance), 1):
                bar.set_description_str(f"{count}/{len(orders)} jobs", refresh=False)
                advance(outcome.order, 1.0)
                if outcome.error:
                    failed += 1
                    bar.write(self._log_failure(outcome.order.job, outcome.error), file=sys.stderr)
        return failed

    def _log_failure(self, job: Job, error: str) -> str:
        path = self.context.store.path(job, ".failed.log")
        with suppress(OSError):  # a full disk may be the very cause
            write_text(path, error)
        return f"Failed: {job}. {error.strip().splitlines()[-1]} The log is {path}"


def shortened(note: str) -> str:
    lines = note.split("\n")
    if len(lines) <= MOST_LISTED + 2:
        return note
    rest = f"  and {len(lines) - 1 - MOST_LISTED} more, which `sugarbench data describe` lists"
    return "\n".join([*lines[: MOST_LISTED + 1], rest])


def _dataset(job: Job) -> str:
    return job.dataset


def _in_turn(orders: Sequence[Order], costs: dict[str, float]) -> list[Order]:
    return sorted(orders, key=lambda order: (order.job.seed, -costs[order.job.key]))


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 90 * 60 else f"{seconds / 3600:.1f} hours"

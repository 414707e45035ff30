"""Timing two ways to train in interleaved rounds, each in a process of its own."""

import gc
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, Literal

import numpy as np
import torch
from tabulate import tabulate
from tqdm import tqdm

from ...datasets import Dataset, find_source
from ...datasets.core.errors import unknown
from .. import plugins
from ..clock import wait_for
from ..execution.hardware import describe, keep_freed_memory, one_thread
from ..planning.job import Job
from ..planning.plan import Choices, make_plan
from ..planning.search import searches
from ..planning.table import Table
from ..scoring.evaluation import BATCH_SIZE
from ..training.data import TrainingData
from ..training.loop import end_epochs, engine_for, start, until_an_epoch_ends
from ..training.team import Engine
from ..training.training import Training


@dataclass(frozen=True)
class Side:
    """What one process trains, and how."""

    method: str
    how: Literal["plain", "alone", "stacked"] = "alone"  # the plain PyG loop, ours job by job, or ours in stacks
    seeds: int = 1
    trials: int = 0  # of a search, in place of the seeds


@dataclass(frozen=True)
class Case:
    """One comparison. Its ratio is the yardstick's time per model over the subject's."""

    yardstick: Side
    subject: Side
    settings: dict[str, Any] = field(default_factory=dict)
    dataset: str = "spmotif-0.9"

    def jobs(self, side: Side, data_dir: Path | None) -> list[Job]:
        """Those of one side."""
        seeds = range(1, side.seeds + 1)
        choices = Choices(
            methods=[side.method],
            datasets=[self.dataset],
            seeds=seeds,
            set=self.settings,
            data_dir=data_dir,
            untuned=True,
        )
        plan = make_plan(Table(name="speed"), choices)
        if side.trials:
            return [trial.job for trial in searches(plan, side.trials)[0].trials]
        return [run.job for run in plan.runs if run.row_spec.name == side.method]


PLAIN_CIGA, STACKING = Side("ciga", "plain"), ("erm", "irm", "gsat", "cal", "dir")
CASES = {
    "sugar-pool": Case(PLAIN_CIGA, Side("sugar")),
    "ciga-pool": Case(PLAIN_CIGA, Side("ciga+ens")),
    "erm-pool": Case(Side("erm", "plain"), Side("erm+ens")),
    "ciga-seeds": Case(PLAIN_CIGA, Side("ciga", "stacked", seeds=5)),
    "ciga-128": Case(PLAIN_CIGA, Side("ciga"), {"batch_size": 128}),
    "ciga-32": Case(PLAIN_CIGA, Side("ciga")),
    "ciga-gin": Case(PLAIN_CIGA, Side("ciga"), dataset="ec50-assay"),
    **{f"{name}-seeds": Case(Side(name, seeds=5), Side(name, "stacked", seeds=5)) for name in STACKING},
    **{f"{name}-trials": Case(Side(name, trials=8), Side(name, "stacked", trials=8)) for name in STACKING},
    "gil": Case(Side("gil"), Side("ciga")),
    "gil-gin": Case(Side("gil"), Side("ciga"), dataset="ec50-assay"),
}


def report(names: Sequence[str], device: str, rounds: int, graphs: int, data_dir: Path | None) -> str:
    """Time the cases, and return the table of their ratios."""
    for name in names:
        if name not in CASES:
            raise unknown("case", name, CASES)
    names = names or [name for name, case in CASES.items() if find_source(case.dataset).kind == "motif"]
    lines = [
        [name, _in_words(CASES[name].yardstick), *_compare(CASES[name], device, rounds, graphs, data_dir)]
        for name in tqdm(names, leave=False, disable=None)
    ]
    header = ["Case", "Yardstick", "Its time (s)", "Time (s)", "Ratio", "Range of ratios", "Its MB", "MB"]
    return (
        f"{describe(device)}, one thread, torch {torch.__version__}. Seconds per model and epoch, training plus "
        f"validation: medians of {rounds} interleaved rounds after a warm-up. MB is peak memory.\n\n"
        + tabulate(lines, header, "pipe", disable_numparse=True)
    )


def _in_words(side: Side) -> str:
    return f"{side.method}, {'plain PyG' if side.how == 'plain' else 'alone'}"


def _compare(case: Case, device: str, rounds: int, graphs: int, data_dir: Path | None) -> list[str]:
    find_source(case.dataset, data_dir).load()  # so that bad data is reported from this process
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                ProcessPoolExecutor(1, get_context("spawn"), _begin, (case, side, device, graphs, data_dir))
            )
            for side in (case.yardstick, case.subject)
        ]
        measured = np.array([[each.submit(_round, device).result() for each in processes] for _ in range(rounds + 1)])
    (yardstick, subject), megabytes = measured[1:, :, 0].T, measured[-1, :, 1]
    ratios = yardstick / subject
    times = [f"{median(yardstick):.2f}", f"{median(subject):.2f}", f"{median(ratios):.2f}"]
    return [*times, f"{min(ratios):.2f} to {max(ratios):.2f}", *(f"{peak:.0f}" for peak in megabytes)]


_epoch: Callable[[], int]  # set once in each timed process; it returns how many models it has trained


def _begin(case: Case, side: Side, device: str, graphs: int, data_dir: Path | None) -> None:
    global _epoch
    plugins.load()
    jobs, data = case.jobs(side, data_dir), _resized(find_source(case.dataset, data_dir).load(), graphs)
    keep_freed_memory()  # the plain loop gets the same process settings, so that only the code differs
    if side.how == "plain":
        from .plain_loop import PlainLoop

        _epoch = partial(_plain_epoch, PlainLoop(side.method, jobs[0].method_settings, data, device, BATCH_SIZE).epoch)
    else:
        trainings = [start(TrainingData(job, data, device)) for job in jobs]
        stacks = [trainings] if side.how == "stacked" else [[training] for training in trainings]
        _epoch = partial(
            _our_epoch, cycle([(each, engine_for([training.team for training in each])) for each in stacks])
        )
    gc.freeze()


def _plain_epoch(epoch: Callable[[], object]) -> int:
    epoch()
    return 1


def _our_epoch(stacks: Iterator[tuple[list[Training], Engine]]) -> int:
    """Jobs that train alone take turns, one in each round."""
    trainings, engine = next(stacks)
    end_epochs(until_an_epoch_ends(trainings, trainings, engine), engine)
    return sum(len(training.team.members) for training in trainings)


def _resized(data: Dataset, graphs: int) -> Dataset:
    """So many training graphs and validation graphs in proportion, repeated if there are too few.

    There is no `id_val`, which the plain loop would not validate on.
    """
    factor = graphs / len(data.train) or 1
    splits = {
        name: split.select(np.arange(round(factor * len(split))) % len(split))
        for name, split in data.splits.items()
        if name in ("train", "val")
    }
    return replace(data, splits=splits)


def _round(device: str) -> tuple[float, float]:
    with one_thread():
        began = time.perf_counter()
        models = _epoch()
        wait_for(device)
        seconds = (time.perf_counter() - began) / models
    if device != "cpu":
        return seconds, torch.cuda.max_memory_allocated(device) / 1e6
    return seconds, _peak_memory() / 1e6


def _peak_memory() -> int:
    """Of this process, in bytes."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

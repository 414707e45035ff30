"""Timing our path and the plain loop in interleaved rounds, each in a process of its own."""

import gc
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from tabulate import tabulate
from tqdm import tqdm

from ...datasets import DataRequest, Dataset, find_source
from ...datasets.core.errors import unknown
from .. import plugins
from ..clock import wait_for
from ..execution.hardware import describe, keep_freed_memory, one_thread
from ..planning.job import Job, RowSpec
from ..planning.overrides import make_job, parse
from ..scoring.evaluation import BATCH_SIZE
from ..training.loop import Training, TrainingData


@dataclass(frozen=True)
class Case:
    """One comparison of our training with the plain loop."""

    ours: str
    plain: str
    settings: dict[str, Any] = field(default_factory=dict)
    dataset: str = "spmotif-0.9"

    def job(self, data_dir: Path | None = None) -> Job:
        """Our side of it."""
        return make_job(RowSpec.named(self.ours), DataRequest(self.dataset, data_dir), 1, parse(self.settings))


CASES = {
    "sugar-pool": Case("sugar", "ciga"),
    "ciga-pool": Case("ciga+ens", "ciga"),
    "erm-pool": Case("erm+ens", "erm"),
    "ciga-128": Case("ciga", "ciga", {"batch_size": 128}),
    "ciga-32": Case("ciga", "ciga"),
    "ciga-gin": Case("ciga", "ciga", dataset="ec50-assay"),
}


def report(names: Sequence[str], device: str, rounds: int, graphs: int, data_dir: Path | None) -> str:
    """Time the cases, and return the table of their ratios."""
    for name in names:
        if name not in CASES:
            raise unknown("case", name, CASES)
    names = names or [name for name, case in CASES.items() if find_source(case.dataset).kind == "motif"]
    lines = [
        [name, *_compare(CASES[name], device, rounds, graphs, data_dir)]
        for name in tqdm(names, leave=False, disable=None)
    ]
    header = ["Case", "Plain (s)", "Ours (s)", "Ratio", "Range of ratios", "Plain (MB)", "Ours (MB)"]
    return (
        f"{describe(device)}, one thread, torch {torch.__version__}. Seconds per member and epoch, training plus "
        f"validation: medians of {rounds} interleaved rounds after a warm-up. MB is peak memory.\n\n"
        + tabulate(lines, header, "pipe", disable_numparse=True)
    )


def _compare(case: Case, device: str, rounds: int, graphs: int, data_dir: Path | None) -> list[str]:
    find_source(case.dataset, data_dir).load()  # so that bad data is reported from this process
    with ExitStack() as stack:
        sides = [
            stack.enter_context(
                ProcessPoolExecutor(1, get_context("spawn"), _begin, (case, ours, device, graphs, data_dir))
            )
            for ours in (False, True)
        ]
        measured = np.array([[side.submit(_round, device).result() for side in sides] for _ in range(rounds + 1)])
    (plain, ours), megabytes = measured[1:, :, 0].T, measured[-1, :, 1]
    ours = ours / case.job().members
    ratios = plain / ours
    times = [f"{median(plain):.2f}", f"{median(ours):.2f}", f"{median(ratios):.2f}"]
    return [*times, f"{min(ratios):.2f} to {max(ratios):.2f}", *(f"{peak:.0f}" for peak in megabytes)]


_epoch: Callable[[], object]  # set once in each timed process


def _begin(case: Case, ours: bool, device: str, graphs: int, data_dir: Path | None) -> None:
    global _epoch
    plugins.load()
    job, data = case.job(data_dir), _resized(find_source(case.dataset, data_dir).load(), graphs)
    keep_freed_memory()  # the plain loop gets the same process settings, so that only the code differs
    if ours:
        training, epochs = TrainingData(job, data, device).start(), count()
        _epoch = partial(_our_epoch, training, epochs)
    else:
        from .plain_loop import PlainLoop

        _epoch = PlainLoop(case.plain, job.method_settings, data, device, BATCH_SIZE).epoch
    gc.freeze()


def _our_epoch(training: Training, epochs: Iterator[int]) -> None:
    training.run_epoch(next(epochs))
    training.validate()


def _resized(data: Dataset, graphs: int) -> Dataset:
    """So many training graphs and validation graphs in proportion, repeated if there are too few."""
    factor = graphs / len(data.train) or 1
    splits = {
        name: split.select(np.arange(round(factor * len(split))) % len(split))
        for name, split in data.splits.items()
        if name in ("train", "val")
    }
    return replace(data, splits=data.splits | splits)


def _round(device: str) -> tuple[float, float]:
    with one_thread():
        began = time.perf_counter()
        _epoch()
        wait_for(device)
        seconds = time.perf_counter() - began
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

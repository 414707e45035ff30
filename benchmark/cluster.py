"""The same jobs as a SLURM array, through submitit."""

from __future__ import annotations

import logging
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..datasets import InputError
from . import plugins
from .machine import find_devices, keep_freed_memory, one_thread
from .work import Context, Order
from .workers import Outcome, Task, attempt

DEFAULTS = {"time": "240", "job_name": "sugarbench", "array_parallelism": "256"}
MAX_ARRAY = 1000  # SLURM's default limit
MAX_TIMEOUTS = 50
POLL_SECONDS, QUEUE_POLL_SECONDS = 1, 30

log = logging.getLogger(__name__)


def check(options: Mapping[str, str]) -> None:
    """Before any data is prepared."""
    for key, value in options.items():
        if not re.fullmatch(r"[A-Za-z][\w-]*", key) or not value.isprintable():
            raise InputError(f"{key}={value!r} is not an option of sbatch. Give one line, such as partition=gpu.")
        if key.replace("-", "_") == "array_parallelism" and not (value.isdecimal() and int(value)):
            raise InputError(f"array_parallelism={value} is not valid. Give a whole number, 1 or more.")
    try:
        import submitit  # noqa: F401
    except ImportError:
        raise InputError('--slurm needs submitit. In the checkout, run: pip install ".[slurm]"') from None
    if not shutil.which("sbatch"):
        raise InputError("--slurm needs the command sbatch, which is not on the PATH. Run this on a login node.")


@dataclass(frozen=True)
class OnNode:
    task: Task
    context: Context

    def __call__(self, order: Order) -> Outcome:
        plugins.load(self.context.plugins)
        keep_freed_memory()
        with one_thread():
            context = replace(self.context, device=find_devices(self.context.device)[0])
            return attempt(self.task, order, context, lambda share: None)

    def checkpoint(self, order: Order) -> Any:
        """submitit calls this on preemption or at the time limit. The requeued job finds its own checkpoint."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, order)


class Cluster:
    """A stand-in for `Workers`. Jobs that it has submitted carry on if this process ends."""

    def __init__(self, options: Mapping[str, str], context: Context) -> None:
        from submitit import SlurmExecutor

        self.context = context
        self.executor = SlurmExecutor(context.store.out / "slurm", max_num_timeout=MAX_TIMEOUTS)
        given = DEFAULTS | {key.replace("-", "_"): value for key, value in options.items()}
        self.executor.update_parameters(
            array_parallelism=int(given.pop("array_parallelism")),
            stderr_to_stdout=True,
            additional_parameters={"requeue": True} | given,
        )

    def map(self, task: Task, orders: Iterable[Order], watch: Callable[[Order, float], None]) -> Iterator[Outcome]:
        waiting, asked = self._submit(task, list(orders)), time.monotonic()
        while waiting:
            time.sleep(POLL_SECONDS)
            ended = [job for job in waiting if job.paths.result_pickle.exists()]
            if not ended and time.monotonic() - asked > QUEUE_POLL_SECONDS:
                asked, queued = time.monotonic(), _queued()
                ended = [job for job in waiting if queued is not None and job.job_id not in queued]
            for job in ended:
                yield _outcome(job, waiting.pop(job))

    def _submit(self, task: Task, orders: list[Order]) -> dict[Any, Order]:
        from submitit.core.utils import FailedJobError

        jobs = []
        try:
            for start in range(0, len(orders), MAX_ARRAY):
                jobs += self.executor.map_array(OnNode(task, self.context), orders[start : start + MAX_ARRAY])
        except FailedJobError as error:
            raise InputError(f"sbatch refused the jobs: {str(error).strip()} Correct --slurm.") from None
        arrays = " ".join(dict.fromkeys(job.job_id.partition("_")[0] for job in jobs))
        log.info(
            "Submitted %d jobs. They carry on if you stop this command; to end them: scancel %s", len(jobs), arrays
        )
        return dict(zip(jobs, orders, strict=True))


def _queued() -> set[str] | None:
    """The queue, unlike sacct, answers on clusters without accounting. None if it does not answer now."""
    listed = subprocess.run(["squeue", "--me", "--noheader", "--array", "--format=%i"], capture_output=True, text=True)
    return None if listed.returncode else set(listed.stdout.split())


def _outcome(job: Any, order: Order) -> Outcome:
    from submitit.core.utils import UncompletedJobError

    if not job.paths.result_pickle.exists():
        return Outcome(order, error=f"{job.stdout() or ''}\nSLURM job {job.job_id} ended without a result.")
    try:
        return job.result()
    except UncompletedJobError as error:
        return Outcome(order, error=f"{error}\nSLURM job {job.job_id} failed.")

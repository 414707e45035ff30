"""The same jobs as a SLURM array, through submitit."""

from __future__ import annotations

import logging
import math
import re
import shlex
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from ...datasets.core.errors import InputError, counted
from ...datasets.storage.files import write_text
from .. import plugins
from ..training.status import OnProgress
from .hardware import find_devices, keep_freed_memory, one_thread
from .one_job import Bundle, Context, JobRequest
from .workers import Action, Outcome, attempt

DEFAULTS = {"time": "240", "job_name": "sugarbench", "array_parallelism": "256"}
LONG_NAMES = {"M": "clusters", "cluster": "clusters"}
MAX_ARRAY = 1000  # SLURM's default limit
MAX_TIMEOUTS = 50
POLL_SECONDS, QUEUE_POLL_SECONDS = 1, 30

log = logging.getLogger(__name__)


def check_options(options: Mapping[str, str]) -> None:
    """Before any data is prepared."""
    for key, value in options.items():
        if not re.fullmatch(r"[A-Za-z][\w-]*", key) or not value.isprintable():
            raise InputError(f"{key}={value!r} is not an option of sbatch. Give one line, such as partition=gpu.")
        if key.replace("-", "_") == "array_parallelism" and not (value.isdecimal() and int(value)):
            raise InputError(f"array_parallelism={value} is not valid. Give a whole number, 1 or more.")


def require_slurm() -> None:
    """Refuse unless submitit and sbatch are there."""
    try:
        import submitit  # noqa: F401
    except ImportError:
        raise InputError('--slurm needs submitit. In the checkout, run: pip install ".[slurm]"') from None
    if not shutil.which("sbatch"):
        raise InputError("--slurm needs the command sbatch, which is not on the PATH. Run this on a login node.")


def asks_for_gpus(options: Mapping[str, str]) -> bool:
    """Whether these options of sbatch give a job a GPU."""
    return any(key.startswith("gpus") or (key == "gres" and "gpu" in value) for key, value in options.items())


def describe_requests(options: Mapping[str, str], jobs: int) -> str:
    """What would be asked of SLURM."""
    given = _with_defaults(options)
    at_once, arrays = given.pop("array_parallelism"), math.ceil(jobs / MAX_ARRAY)
    lines = "".join(f"\n  #SBATCH --{key.replace('_', '-')}={shlex.quote(value)}" for key, value in given.items())
    return (
        f"SLURM would get {jobs} jobs, less any that are queued already, in {counted(arrays, 'array')} "
        f"of which at most {at_once} run at once. Each job asks for:{lines}\n  #SBATCH --requeue"
    )


def _with_defaults(options: Mapping[str, str]) -> dict[str, str]:
    return DEFAULTS | {LONG_NAMES.get(key, key).replace("-", "_"): value for key, value in options.items()}


@dataclass(frozen=True)
class OnNode:
    """What a node of the cluster runs for one bundle of jobs."""

    action: Action
    context: Context

    def __call__(self, bundle: Bundle) -> Outcome:
        plugins.load(self.context.plugins)
        keep_freed_memory()
        with one_thread():
            context = replace(self.context, device=find_devices(self.context.device)[0])
            return attempt(self.action, bundle, context, lambda epochs: None)

    def checkpoint(self, bundle: Bundle) -> Any:
        """submitit calls this on preemption or at the time limit. The requeued job finds its own checkpoint."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, bundle)


@dataclass(frozen=True, eq=False)
class Submitted:
    """A job in SLURM's queue."""

    job: Any  # submitit's
    clusters: str  # empty for the one that we are logged in to
    bundle: Bundle


class Cluster:
    """A stand-in for `Workers`. Jobs that it has submitted carry on if this process ends."""

    def __init__(self, options: Mapping[str, str], context: Context) -> None:
        from submitit import SlurmExecutor

        given = _with_defaults(options)
        self.context, self.folder, self.clusters = context, context.store.out / "slurm", given.get("clusters", "")
        self.executor = SlurmExecutor(self.folder, max_num_timeout=MAX_TIMEOUTS)
        self.executor.update_parameters(
            array_parallelism=int(given.pop("array_parallelism")),
            stderr_to_stdout=True,
            additional_parameters={"requeue": True} | given,
        )

    def map(self, action: Action, bundles: Iterable[Bundle], watch: OnProgress) -> Iterator[Outcome]:
        """Submit the jobs that are not queued yet, and yield each outcome as it comes."""
        bundles = list(bundles)
        with FileLock(self.folder / "submitting.lock"):
            waiting = self._still_queued([request for bundle in bundles for request in bundle])
            queued = {request.job.key for each in waiting for request in each.bundle}
            rest = [tuple(request for request in bundle if request.job.key not in queued) for bundle in bundles]
            waiting += self._submit(action, [bundle for bundle in rest if bundle], bool(waiting))
        asked = time.monotonic()
        while waiting:
            time.sleep(POLL_SECONDS)
            ended = [each for each in waiting if each.job.paths.result_pickle.exists()]
            if not ended and time.monotonic() - asked > QUEUE_POLL_SECONDS:
                asked, ended = time.monotonic(), _gone(waiting) or []
            for each in ended:
                waiting.remove(each)
                yield _outcome(each.job, each.bundle)

    def _receipt(self, request: JobRequest) -> Path:
        """The file that says under which number, and on which cluster, the job was last submitted."""
        return self.folder / "submitted" / request.job.key

    def _still_queued(self, requests: list[JobRequest]) -> list[Submitted]:
        from submitit import SlurmJob

        by_receipt = defaultdict(list)
        for request in requests:
            if self._receipt(request).exists():
                by_receipt[self._receipt(request).read_text(encoding="utf-8")].append(request)
        earlier = []
        for receipt, together in by_receipt.items():
            number, _, clusters = receipt.partition(" ")
            earlier.append(Submitted(SlurmJob(self.folder, number), clusters, tuple(together)))
        gone = _gone(earlier)
        if gone is None:
            raise InputError(
                "squeue does not answer, so it is not known which jobs are queued already. Try again later."
            )
        queued = [each for each in earlier if each not in gone and not each.job.paths.result_pickle.exists()]
        if queued:
            log.info(
                "%d jobs are queued or running already. They are waited for, and not submitted again.", len(queued)
            )
        return queued

    def _submit(self, action: Action, bundles: list[Bundle], others_are_queued: bool) -> list[Submitted]:
        from submitit.core.utils import FailedJobError

        submitted: list[Submitted] = []
        for start in range(0, len(bundles), MAX_ARRAY):
            array = bundles[start : start + MAX_ARRAY]
            try:
                jobs = self.executor.map_array(OnNode(action, self.context), array)
            except FailedJobError as error:
                refusal = f"sbatch refused {len(bundles) - start} jobs: {str(error).strip()}"
                if not (submitted or others_are_queued):
                    raise InputError(f"{refusal} Correct --slurm.") from None
                log.warning("%s The others are waited for. Then run the same command again.", refusal)
                break
            for job, bundle in zip(jobs, array, strict=True):
                for request in bundle:
                    write_text(self._receipt(request), f"{job.job_id} {self.clusters}")
                submitted.append(Submitted(job, self.clusters, bundle))
        if submitted:
            arrays = dict.fromkeys(each.job.job_id.partition("_")[0] for each in submitted)
            cancel = shlex.join(["scancel", *_on(self.clusters), *arrays])
            log.info(
                "Submitted %d jobs. They carry on if you stop this command; to end them: %s", len(submitted), cancel
            )
        return submitted


def _on(clusters: str) -> list[str]:
    return [f"--clusters={clusters}"] if clusters else []


def _gone(submitted: list[Submitted]) -> list[Submitted] | None:
    """Those that have left the queue, which unlike sacct needs no accounting. None if it does not answer now."""
    queued = {}
    for clusters in {each.clusters for each in submitted}:
        # Without --all, the jobs of a hidden partition would seem to have ended.
        command = ["squeue", "--me", "--all", "--noheader", "--array", "--format=%i", *_on(clusters)]
        listed = subprocess.run(command, capture_output=True, text=True)
        if listed.returncode:
            return None
        queued[clusters] = set(listed.stdout.split())
    return [each for each in submitted if each.job.job_id not in queued[each.clusters]]


def _outcome(job: Any, bundle: Bundle) -> Outcome:
    from submitit.core.utils import UncompletedJobError

    if not job.paths.result_pickle.exists():
        return Outcome(bundle, error=f"{job.stdout() or ''}\nSLURM job {job.job_id} ended without a result.")
    try:
        return replace(job.result(), bundle=bundle)
    except UncompletedJobError as error:
        return Outcome(bundle, error=f"{error}\nSLURM job {job.job_id} failed.")

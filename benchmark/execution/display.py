"""Showing a run's progress: live on a terminal, and as plain lines in a file or pipe."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from ..planning.job import Job
from ..training.status import EpochEnd

LOG_INTERVAL = 60  # seconds between two lines on one job, or on the whole run
MOST_SHOWN = 20  # running jobs, on a terminal
BAR_WIDTH = 40


class Display:
    """A line for each running job, and one for all. `costs` says by key how long each job takes, in any unit."""

    def __init__(self, jobs: Iterable[Job], costs: Mapping[str, float]) -> None:
        self.jobs, self.costs = {job.key: job for job in jobs}, costs
        self.ended, self._began = 0, time.monotonic()
        self._shares: dict[str, float] = {}
        self._resumed_at: dict[str, float] = {}  # the share of a job that was done before it was first heard of
        self._running: dict[str, str] = {}
        self._logged: dict[str, float] = {}
        self._live = None
        if sys.stderr.isatty():
            self._live = Live(console=Console(file=sys.stderr), get_renderable=self._picture, refresh_per_second=2)

    def __enter__(self) -> Display:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._running = {}
        if self._live:
            self._live.stop()
        else:
            self.say(self._overall())

    def note(self, epochs: Sequence[EpochEnd]) -> None:
        """These jobs have ended an epoch."""
        for end in epochs:
            job = self.jobs[end.key]
            whose = "members' mean " if job.members > 1 else ""
            self._resumed_at.setdefault(end.key, (end.epoch - 1) / end.epochs)
            self._shares[end.key] = end.epoch / end.epochs
            self._running[end.key] = f"{job}: epoch {end.epoch}/{end.epochs}, {whose}validation {end.scores['val']:.2f}"
            self._log(end.key, self._running[end.key])
        if epochs:
            self._log("", self._overall())

    def end(self, job: Job) -> None:
        """It has its record, or has failed."""
        self.ended += 1
        self._shares[job.key] = 1
        self._running.pop(job.key, None)
        self._log("", self._overall())

    def say(self, text: str) -> None:
        """A line that stays."""
        if self._live:
            self._live.console.print(Text(text), soft_wrap=True)
        else:
            print(text, file=sys.stderr, flush=True)

    def _log(self, topic: str, text: str) -> None:
        """A job's first epoch is always logged."""
        last = self._logged.get(topic, None if topic else self._began)
        if not self._live and (last is None or time.monotonic() - last >= LOG_INTERVAL):
            self._logged[topic] = time.monotonic()
            self.say(text)

    def _of_all_work(self, shares: Mapping[str, float]) -> float:
        return sum(share * self.costs[key] for key, share in list(shares.items())) / sum(self.costs.values())

    def _overall(self) -> str:
        done, seconds = self._of_all_work(self._shares), time.monotonic() - self._began
        done_now = done - self._of_all_work(self._resumed_at)
        text = f"{self.ended}/{len(self.jobs)} jobs, {done:.0%} of the work, {timedelta(seconds=round(seconds))} so far"
        if done_now <= 0 or done >= 0.995:
            return text
        return f"{text}, about {timedelta(seconds=round(seconds * (1 - done) / done_now))} left"

    def _picture(self) -> Group:
        lines = list(self._running.values())
        if len(lines) > MOST_SHOWN:
            lines[MOST_SHOWN:] = [f"and {len(lines) - MOST_SHOWN} more"]
        texts = [Text(line, no_wrap=True, overflow="ellipsis") for line in (*lines, self._overall())]
        return Group(*texts, ProgressBar(1, self._of_all_work(self._shares), BAR_WIDTH))

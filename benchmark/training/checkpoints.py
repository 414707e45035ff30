"""The state of a job in training, saved often enough that a killed run loses little."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..clock import clock
from ..records.tensor_files import load, save
from .selection import weights_of

LAYOUT = 2  # raised when what is saved changes, so that an older checkpoint is passed over
INTERVAL = 20.0  # seconds; the state is saved at the first end of an epoch after that


class Checkpoints:
    """One file per stage of a job, and the job's time over all its attempts.

    Args:
        stem: the start of the files' names. Without it nothing is saved.
        deadline: when the run will be stopped, as `time.time()`. Shortly before, every epoch is saved.
    """

    def __init__(self, stem: Path | None = None, device: str = "cpu", deadline: float | None = None) -> None:
        self.stem, self.device, self.deadline = stem, device, deadline
        self._saved = time.monotonic()
        self._spent, self._since, self._share = 0.0, clock(device), 1.0

    @property
    def seconds(self) -> float:
        """The job's time so far."""
        return self._spent + self._share * (clock(self.device) - self._since)

    def charge(self, share: float) -> None:
        """From now on, this share of the time that passes is the job's."""
        self._spent, self._since, self._share = self.seconds, clock(self.device), share

    def offer(self, stage: str, epochs_done: int, parts: Sequence[Any]) -> None:
        """Save the states of `parts`, if the last save is old enough."""
        is_ending = self.deadline is not None and self.deadline - time.time() <= INTERVAL
        if self.stem and (is_ending or time.monotonic() - self._saved >= INTERVAL):
            # Code that runs after a helper model draws from where the helper left the generator.
            state = {"epochs_done": epochs_done, "seconds": self.seconds, "random": torch.get_rng_state()}
            # A stacked model's tensors are views, which would bring their whole stack into the file.
            states = [weights_of(part) if isinstance(part, nn.Module) else part.state_dict() for part in parts]
            save(self._path(stage), state | {"parts": states})
            self._saved = time.monotonic()

    def restore(self, stage: str, parts: Sequence[Any]) -> int | None:
        """Put back `parts`, the random generator and the clock. Returns how many epochs were done, if any was saved."""
        if not (self.stem and (saved := load(self._path(stage)))):
            return None
        for part, state in zip(parts, saved["parts"], strict=True):
            part.load_state_dict(state)
        torch.set_rng_state(saved["random"])
        self._spent, self._since = saved["seconds"], clock(self.device)
        return saved["epochs_done"]

    def _path(self, stage: str) -> Path:
        return Path(f"{self.stem}.{stage}-{LAYOUT}.checkpoint")

"""The state of a job in training, saved often enough that a killed run loses little."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from ..clock import clock
from ..records.tensor_files import load, save

LAYOUT = 2  # raised when what is saved changes, so that an older checkpoint is passed over
INTERVAL = 20.0  # seconds; the state is saved at the first end of an epoch after that


class Checkpoints:
    """One file per stage of a job, and the job's time over all its attempts. Without a `stem` nothing is saved."""

    def __init__(self, stem: Path | None, device: str) -> None:
        self.stem, self.device = stem, device
        self._began, self._saved = clock(device), time.monotonic()

    @property
    def seconds(self) -> float:
        """The job's time so far."""
        return clock(self.device) - self._began

    def epochs(self, stage: str, epochs: range, parts: Sequence[Any]) -> Iterator[int]:
        """Those of the `epochs` that remain. The states of `parts` are restored first, and saved after each."""
        if saved := self.restore(stage):
            for part, state in zip(parts, saved["parts"], strict=True):
                part.load_state_dict(state)
        for epoch in range(saved["epoch"] + 1 if saved else epochs.start, epochs.stop):
            yield epoch
            self.offer(stage, {"epoch": epoch, "parts": [part.state_dict() for part in parts]})

    def offer(self, stage: str, state: dict[str, Any]) -> None:
        """Save `state`, if the last save is old enough."""
        if self.stem and time.monotonic() - self._saved >= INTERVAL:
            # Code that runs after a helper model draws from where the helper left the generator.
            save(self._path(stage), {"state": state, "seconds": self.seconds, "random": torch.get_rng_state()})
            self._saved = time.monotonic()

    def restore(self, stage: str) -> dict[str, Any] | None:
        """The state that was last saved for `stage`, if any. The random generator and the clock go back with it."""
        if not (self.stem and (saved := load(self._path(stage)))):
            return None
        torch.set_rng_state(saved["random"])
        self._began = clock(self.device) - saved["seconds"]
        return saved["state"]

    def _path(self, stage: str) -> Path:
        return Path(f"{self.stem}.{stage}-{LAYOUT}.checkpoint")

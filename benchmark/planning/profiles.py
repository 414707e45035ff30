"""Budgets. Each is the same for every method."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Profile:
    """A budget: the seeds, and the settings that every method gets."""

    seeds: tuple[int, ...]
    settings: Mapping[str, int]
    advice: str = ""  # said before training


PROFILES = {
    "paper": Profile(
        (1, 2, 3, 4, 5),
        {"members": 10, "epochs": 40},
        "A whole table takes hours on a CPU; --profile quick takes minutes.",
    ),
    "cpu": Profile((1, 2, 3), {"members": 3, "epochs": 10, "batch_size": 32, "max_train": 3000, "max_eval": 1500}),
    "quick": Profile((1, 2), {"members": 3, "epochs": 12}),
    "smoke": Profile((1, 2), {"members": 2, "epochs": 2, "max_train": 96, "max_eval": 48}),
}
DEFAULT_OUT = Path("results/runs")
DEFAULT_TRIALS = 8

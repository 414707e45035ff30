"""Measuring time on a CPU or a GPU."""

import time

import torch


def wait_for(device: str) -> None:
    """Return once a GPU has done all that it was asked."""
    if device != "cpu":
        torch.cuda.synchronize(device)


def clock(device: str) -> float:
    """For the times in records. On a CPU it is processor time, which a pause or a busy machine does not lengthen."""
    wait_for(device)
    return time.process_time() if device == "cpu" else time.perf_counter()

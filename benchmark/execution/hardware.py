"""The hardware: which devices and how many workers, and how a worker is set up."""

import ctypes
import logging
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from ...datasets import InputError

WORKERS_PER_GPU = 4  # at most, by default

log = logging.getLogger(__name__)


def find_devices(text: str, present: bool = True) -> list[str]:
    """Unless `present` is false, a GPU must be on this machine."""
    gpus = torch.cuda.device_count()
    if text.lower() == "auto":
        return _usable_gpus(gpus) if present else ["cpu"]
    devices = [name.strip().lower() for name in text.split(",")]
    for name in devices:
        match = re.fullmatch(r"cpu|cuda(?::(\d+))?", name)
        if not match:
            raise InputError(f"Unknown device {name!r}. Choose auto, cpu, cuda, or a list such as cuda:0,cuda:1.")
        if present and name != "cpu" and int(match[1] or 0) >= gpus:
            remedy = f"Use cuda:0 to cuda:{gpus - 1}" if gpus else "Use --device cpu, or install PyTorch with CUDA"
            raise InputError(f"The device {name!r} is not there: PyTorch sees {gpus} GPUs. {remedy}.")
        if present and name != "cpu" and (fault := _fault_of(name)):
            raise InputError(
                f"PyTorch cannot use {name!r} ({fault}). Update the driver or PyTorch, or use --device cpu."
            )
    return devices


def _usable_gpus(count: int) -> list[str]:
    """Or else the CPU. PyTorch also counts a card whose driver is too old for it."""
    faults = {f"cuda:{number}": _fault_of(f"cuda:{number}") for number in range(count)}
    usable = [name for name, fault in faults.items() if not fault] or ["cpu"]
    for name, fault in faults.items():
        if fault:
            log.warning("PyTorch cannot use %s (%s). Using %s instead.", name, fault, ", ".join(usable))
    return usable


def _fault_of(gpu: str) -> str | None:
    try:
        torch.ones(1, device=gpu).add_(1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def make_current(device: str) -> None:
    """Or whatever names no card, such as a random generator, would take memory on the first one."""
    if device != "cpu":
        torch.cuda.set_device(torch.device(device).index or 0)


def default_workers(devices: list[str]) -> int:
    """The cores that this process may use, after affinity and container limits."""
    cores = cpu_count()
    return cores if "cpu" in devices else max(len(devices), min(cores, WORKERS_PER_GPU * len(devices)))


def describe(device: str) -> str:
    """The name of the card or processor, for a record."""
    if device != "cpu":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    return cpu_model(info.read_text() if info.exists() else "") or platform.processor()


def cpu_model(cpuinfo: str) -> str:
    """With the family and model numbers, since virtual machines give one name to CPUs that round differently."""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)", cpuinfo, re.MULTILINE))
    return "{model name} (family {cpu family}, model {model})".format_map(fields) if len(fields) == 3 else ""


@contextmanager
def one_thread() -> Iterator[None]:
    """One thread gives one result, however many cores there are. Denormal numbers, which are slow, become 0."""
    import scipy.linalg  # noqa: F401  (the kernels' BLAS, which must be loaded to be limited)

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


def keep_freed_memory() -> None:
    """By default glibc hands large blocks back to the system, and every step pays page faults to get them again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        never = -1
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, never)
        mallopt(mmap_threshold, 2**25)

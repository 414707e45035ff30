import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from filelock import FileLock

from helpers import ROOT
from sugarbench.baselines import registry
from sugarbench.baselines.nn import LAYERS
from sugarbench.benchmark import plugins
from sugarbench.datasets import catalogue

plugins.load()
torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """One data cache for the whole test run, shared by pytest-xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUGARBENCH_CACHE", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"))
        patch.delenv("SUGARBENCH_DATA", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels(private_cache):
    """A process that compiles the kernels rounds differently from one that loads them, so another compiles them."""
    out = Path(os.environ["SUGARBENCH_CACHE"]).with_name("warm-up")
    options = "--table 1 --profile smoke --datasets sumotif-0.6 --seeds 1 --workers 1 --device cpu --methods erm gsat"
    with FileLock(out.with_suffix(".lock")):
        if not out.exists():
            subprocess.run([sys.executable, ROOT / "run_all.py", *options.split(), "sugar", "--out", out], check=True)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture
def scratch_registry(monkeypatch):
    """Whatever a test registers, by plug-in too, is forgotten after it."""
    monkeypatch.setattr(registry, "_ENTRIES", dict(registry._ENTRIES))
    monkeypatch.setattr(catalogue, "_FAMILIES", dict(catalogue._FAMILIES))
    monkeypatch.setattr(sys, "path", list(sys.path))
    with mock.patch.dict(LAYERS):
        yield
    for name in [name for name in sys.modules if name.startswith("sugarbench_plugin_")]:
        del sys.modules[name]

import os
import sys
from unittest import mock

import pytest
import torch

from sugarbench.baselines.core import registry
from sugarbench.baselines.nn import LAYERS
from sugarbench.benchmark import plugins
from sugarbench.datasets.core import catalogue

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
        plugins.unload()

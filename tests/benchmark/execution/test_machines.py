"""Cards, clusters and platforms that this machine may lack, played by stand-ins."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from helpers import ROOT, job_for, request_for, smoke
from sugarbench.benchmark.execution import scheduler, slurm
from sugarbench.benchmark.execution.one_job import Context, run_jobs
from sugarbench.benchmark.execution.workers import Workers, attempt
from sugarbench.benchmark.records.store import Store
from sugarbench.datasets.text import vectors

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="it plays a GPU that does not work")


@without_gpu
def test_a_card_that_pytorch_cannot_use(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    finished = smoke(tmp_path, "--methods", "erm", "--seeds", 1, "--device", "auto")
    assert finished.code == 0
    assert "Using cpu instead" in finished.err
    assert smoke(tmp_path, "--methods", "irm", "--device", "cuda").code == 2


@without_gpu
def test_a_gpu_worker_is_not_used_again_after_a_failure():
    with Workers(1, ["cuda:0"], Context(Store(Path()))) as workers:
        (outcome,) = workers.map(int, ["not a number"])
        assert outcome.error
        assert not workers.workers[0].process.is_alive()


def test_a_worker_sets_its_device():
    with mock.patch("torch.cuda.set_device") as set_device:
        attempt(lambda *_: None, None, Context(Store(Path()), device="cuda:3"), print)
    set_device.assert_called_once_with(3)


@pytest.mark.parametrize("device", ["cpu", "cuda:1"])
def test_bert_runs_on_the_runs_device(monkeypatch, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    bert, job = mock.Mock(), job_for("erm")
    data = job.source.load()

    def load(*_):
        vectors.embed([], lambda *_, **__: {"input_ids": []}, bert)
        return data

    monkeypatch.setattr(type(job), "load_data", load)
    scheduler.Scheduler(Context(Store(Path())), [device], 0)._prepare_data([request_for(job)])
    bert.to.assert_called_once_with(device)


@pytest.fixture
def submit(tmp_path, monkeypatch):
    """An sbatch that takes two arrays, and an squeue that lists their jobs only when it is asked rightly."""
    scripts = {
        "sbatch": f"""cd '{tmp_path}'; echo >> calls; n=$(wc -l < calls)
            [ $n -gt 2 ] && echo 'QOSMaxSubmitJobPerUserLimit' >&2 && exit 1
            echo {"${n}_0 ${n}_1"} >> queue; echo "Submitted batch job $n on cluster far" """,
        "squeue": f"""case "$*" in *--all*--clusters=far*) echo CLUSTER: far; cat '{tmp_path}/queue';; esac""",
        "srun": "",
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "MAX_ARRAY", 2)
    monkeypatch.setattr(slurm, "QUEUE_POLL_SECONDS", -1)

    def submit_jobs(jobs):
        """Stop with Ctrl-C after one look at the queue, in which no job may seem to have ended."""
        pauses = mock.Mock(side_effect=[None, KeyboardInterrupt])
        monkeypatch.setattr(slurm, "time", SimpleNamespace(sleep=pauses, monotonic=lambda: 0))
        orders = [(request_for(job_for("erm", seed=seed)),) for seed in range(jobs)]
        with pytest.raises(KeyboardInterrupt):
            next(slurm.Cluster({"clusters": "far"}, Context(Store(tmp_path / "out"))).map(run_jobs, orders, print))
        return len((tmp_path / "calls").read_text())

    return submit_jobs


def test_queued_jobs_are_found_on_their_cluster_and_not_submitted_again(submit):
    assert submit(2) == 1
    assert submit(2) == 1
    assert submit(4) == 2


def test_a_refused_array_leaves_the_earlier_ones_waited_for(submit, caplog):
    assert submit(6) == 3
    assert "sbatch refused 2 jobs" in caplog.text


def test_a_dry_run_shows_the_requests_without_slurm(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    finished = smoke(tmp_path / "out", "--methods", "erm", "--dry-run", "--slurm", "partition=gpu", "cpus_per_task=2")
    assert finished.code == 0
    assert "#SBATCH --partition=gpu\n  #SBATCH --cpus-per-task=2" in finished.out


def test_redirected_output_in_a_windows_code_page(tmp_path):
    command = [sys.executable, ROOT / "run_all.py", "--table", "figure6", "--report-only", "--out", tmp_path]
    finished = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "α" in finished.stdout.decode()


def test_speed_imports_without_the_unix_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.delitem(sys.modules, "sugarbench.benchmark.tools.speed", raising=False)
    assert __import__("sugarbench.benchmark.tools.speed", fromlist=["CASES"]).CASES

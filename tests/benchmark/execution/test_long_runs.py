"""What a run of a week meets: kills, a second run, a full disk, several devices."""

import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from helpers import (
    ROOT,
    job_for,
    request_for,
    setup_for,
    smoke,
    train,
)
from sugarbench.baselines.core import registry
from sugarbench.benchmark.execution.hardware import cpu_model
from sugarbench.benchmark.execution.one_job import Context, run_jobs
from sugarbench.benchmark.execution.workers import Workers
from sugarbench.benchmark.records.store import Store
from sugarbench.benchmark.training import checkpoints
from sugarbench.benchmark.training.loop import start
from sugarbench.benchmark.training.training import Training
from sugarbench.datasets import InputError

PAUSING = """
import os, pathlib, time
from sugarbench.baselines import register
from sugarbench.baselines.gsat import GSAT
from sugarbench.benchmark.training import checkpoints

checkpoints.INTERVAL = 0
HERE = pathlib.Path(__file__).parent

@register("pausing", version=1)
class Pausing(GSAT):
    def loss(self, out, batch, progress):
        with (HERE / "epochs").open("a") as log:
            log.write(str(progress.epoch))
        if progress.step == 7 and (HERE / "pause").exists():
            (HERE / "pause").write_text(str(os.getpid()))
            time.sleep(300)
        return super().loss(out, batch, progress)
"""


def wait_until(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@pytest.mark.parametrize(
    ("how", "code"), [(signal.SIGKILL, -9), pytest.param(signal.SIGINT, 130, marks=pytest.mark.slow)]
)
def test_a_killed_run_resumes_to_the_unbroken_runs_scores(tmp_path, monkeypatch, scratch_registry, how, code):
    monkeypatch.setattr(checkpoints, "INTERVAL", checkpoints.INTERVAL)  # which the plug-in changes
    (tmp_path / "pausing.py").write_text(PAUSING)
    options = ["--plugin", str(tmp_path / "pausing.py"), "--methods", "pausing", "--seeds", "1", "--set", "epochs=4"]
    (pause := tmp_path / "pause").touch()
    command = [sys.executable, ROOT / "run_all.py", "--table", "1", "--profile", "smoke", "--datasets", "sumotif-0.6"]
    command += ["--device", "cpu", "--out", tmp_path / "broken", *options]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        wait_until(lambda: pause.read_text() or process.poll() is not None)
        process.send_signal(how)
    assert process.returncode == code
    wait_until(lambda: not is_running(pause.read_text()), 30)

    pause.unlink()
    (tmp_path / "epochs").unlink()
    assert smoke(tmp_path / "broken", *options).code == 0
    assert (tmp_path / "epochs").read_text() == "222333"
    assert smoke(tmp_path / "whole", *options).code == 0
    broken, whole = (
        torch.load(*tmp_path.glob(f"{name}/records/*/*.weights.pt"))["trained"] for name in ("broken", "whole")
    )
    assert broken["members"] == whole["members"]
    torch.testing.assert_close(broken["weights"], whole["weights"], rtol=0, atol=0)
    assert not list(tmp_path.rglob("*.checkpoint"))


@pytest.mark.parametrize("name", ["irm", "groupdro", "grea", "eiil", "gala", "sugar", "erm+ens", "gsat+ens"])
def test_all_state_survives_a_break_after_every_epoch(tmp_path, monkeypatch, name):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    settings = {"epochs": 5, "dropout": 0.1}
    whole, begin_epoch, attempts = train(setup_for(name, **settings)), Training.begin_epoch, []

    def once_per_attempt(training):
        if attempts[-1]:
            raise KeyboardInterrupt
        attempts[-1] = True
        begin_epoch(training)

    monkeypatch.setattr(Training, "begin_epoch", once_per_attempt)
    resumed = None
    while resumed is None and len(attempts) < 9:
        attempts.append(False)
        try:
            resumed = train(setup_for(name, **settings), stem=tmp_path / "job")
        except KeyboardInterrupt:
            continue
    assert len(attempts) >= 5
    assert resumed.members == whole.members
    final = torch.load(tmp_path / "job.main-2.checkpoint")["parts"][0]
    monkeypatch.setattr(Training, "begin_epoch", begin_epoch)
    train(setup_for(name, **settings), stem=tmp_path / "unbroken")
    torch.testing.assert_close(final, torch.load(tmp_path / "unbroken.main-2.checkpoint")["parts"][0], rtol=0, atol=0)


def test_two_runs_in_one_folder_train_a_job_once(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "sugarbench.benchmark.training.trainer.start", lambda *given: calls.append(None) or start(*given)
    )
    order = request_for(job_for("erm", epochs=1, max_train=96, max_eval=48))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: run_jobs((order,), Context(Store(tmp_path)), lambda ends: None), range(2)))
    assert len(calls) == 1
    assert order.is_done(Store(tmp_path))


def test_a_worker_notices_a_method_edited_since_the_run_began(tmp_path, monkeypatch):
    job = job_for("erm")
    assert job.key
    monkeypatch.setitem(registry._ENTRIES, "erm", replace(registry.find("erm", "method"), code={Path("erm.py"): "0"}))
    with pytest.raises(InputError, match="changed during the run"):
        run_jobs((request_for(job),), Context(Store(tmp_path)), print)


def test_a_full_disk_loses_nothing_finished(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    smoke(tmp_path, "--methods", "erm")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file()}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        finished = smoke(tmp_path, "--methods", "erm", "irm")
    assert finished.code == 1
    assert "No space left" in finished.err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file()} == before
    assert "2 of 4 jobs to train" in smoke(tmp_path, "--methods", "erm", "irm").err


def test_a_job_that_diverges_is_logged_and_the_rest_go_on(tmp_path):
    finished = smoke(tmp_path, "--methods", "erm", "irm", "--seeds", 1, "--set", "erm.lr=1e30")
    (log,) = tmp_path.glob("records/*/erm-*.failed.log")
    assert finished.code == 1
    assert "not finite" in log.read_text()
    assert len(list(tmp_path.rglob("irm-*.json"))) == 1


def test_records_tell_apart_cpus_of_one_name():
    listing = "processor\t: 0\ncpu family\t: {}\nmodel\t\t: {}\nmodel name\t: AMD EPYC\nstepping\t: 1\n\n" * 2
    assert cpu_model(listing.format(25, 1, 25, 1)) == "AMD EPYC (family 25, model 1)"
    assert cpu_model(listing.format(26, 2, 26, 2)) == "AMD EPYC (family 26, model 2)"
    assert cpu_model("processor\t: 0\nCPU part\t: 0xd0c\n") == ""


def test_workers_share_the_devices_in_turn():
    workers = Workers(5, ["cuda:0", "cuda:1"], Context(Store(Path())))
    assert [worker.context.device for worker in workers.workers] == ["cuda:0", "cuda:1"] * 2 + ["cuda:0"]


def test_a_worker_that_dies_as_it_is_sent_a_job_fails_that_job_alone():
    class Fatal:
        def __reduce__(self):  # runs after the worker was seen alive, and before the job is written to it
            worker.process.kill()
            worker.process.join()
            return int, ()

    echo = "{}".format
    with Workers(1, ["cpu"], Context(Store(Path()))) as workers:
        (worker,) = workers.workers
        lost, after = workers.map(echo, [Fatal(), "next"])

    assert "The worker died with exit code -9" in lost.error
    assert after.value == "next"

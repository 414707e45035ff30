import io
import re
import sys
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import job_for, smoke
from sugarbench.benchmark.execution.display import Display
from sugarbench.benchmark.records.store import all_records
from sugarbench.benchmark.training.status import EpochEnd


def test_a_pipe_gets_plain_lines(tmp_path):
    err = smoke(tmp_path, "--methods", "erm", "ens-erm", "--workers", 1).err
    for _, record in all_records(tmp_path):
        first = sum(member["curve"][0] for member in record.members) / len(record.members)
        assert re.search(
            rf"on sumotif-0.6, seed {record.seed}: epoch 1/2, (members' mean )?validation {first:.2f}\n", err
        )
    assert "4/4 jobs, 100% of the work" in err
    assert not re.search("[\r\x1b]", err)


def test_a_terminal_shows_each_running_job(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", Terminal())
    jobs = [job_for("erm"), job_for("ciga", "sumotif-0.6")]
    with Display(jobs, {job.key: 1 for job in jobs}) as display:
        display.note([EpochEnd(job.key, 10, 40, {"val": 61.25}, {}) for job in jobs])
        display._live.refresh()
        display.say("[bold]A user's text[/bold]")
        display.end(jobs[0])
        display._live.refresh()
    shown = sys.stderr.getvalue()
    assert "[bold]A user's text[/bold]" in shown
    assert "erm on spmotif-0.9, seed 1: epoch 10/40, validation 61.25" in shown
    after = shown[shown.rindex("0/2 jobs, 25%") :]
    assert "ciga on sumotif-0.6, seed 1: epoch 10/40" in after
    assert "erm on" not in after
    assert "1/2 jobs, 62% of the work" in after


@pytest.mark.parametrize("epoch, left", [(1, "0:39:00"), (31, "0:09:00")])
def test_the_time_left_follows_the_pace_of_this_run_and_not_the_epochs_resumed(monkeypatch, capsys, epoch, left):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("sugarbench.benchmark.execution.display.time", clock)
    job = job_for("erm")
    display = Display([job], {job.key: 1})
    clock.monotonic = lambda: 60
    display.note([EpochEnd(job.key, epoch, 40, {"val": 61.25}, {})])
    assert f"0:01:00 so far, about {left} left" in capsys.readouterr().err


def test_tensorboard_gets_the_named_losses_and_scores(tmp_path):
    assert smoke(tmp_path, "--methods", "ciga", "--tensorboard").code == 0
    for path, record in all_records(tmp_path):
        events = EventAccumulator(str(tmp_path / "tensorboard" / "sumotif-0.6" / path.stem)).Reload()
        assert set(events.Tags()["scalars"]) == {"loss/risk", "loss/contrast", "score/val", "score/id_val"}
        assert [each.value for each in events.Scalars("loss/contrast")] == pytest.approx(record.losses["contrast"])
        assert [each.value for each in events.Scalars("score/val")] == pytest.approx(record.members[0]["curve"])

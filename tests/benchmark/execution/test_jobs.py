import json
import tarfile
import time
from dataclasses import replace

import pandas as pd
import pytest
import torch

from helpers import (
    job_for,
    request_for,
    run,
    script_validation,
    setup_for,
    smoke,
    train,
)
from molecules import sheet
from sugarbench.baselines import register_readout
from sugarbench.baselines.pools import Member, Vote
from sugarbench.benchmark.execution import scheduler
from sugarbench.benchmark.planning import job as job_module
from sugarbench.benchmark.records.sharing import find_reusable
from sugarbench.benchmark.scoring.evaluation import DivergedError
from sugarbench.benchmark.training.training import Training
from sugarbench.datasets import load_dataset

FAULTY = """
import os
from sugarbench.baselines import register
from sugarbench.baselines.erm import ERM

@register("raises")
class Raises(ERM):
    def loss(self, out, batch, progress):
        raise ValueError("planted fault")

@register("dies")
class Dies(ERM):
    def loss(self, out, batch, progress):
        os._exit(9)
"""
FATAL_AT_ONE_RATE = "return os._exit(9) if self.settings.lr > 0.1 else super().loss(out, batch, progress)"


def records(out):
    return {path.name: json.loads(path.read_text()) for path in sorted(out.glob("records/*/*.json"))}


def forbid_training(monkeypatch):
    monkeypatch.setattr("sugarbench.benchmark.training.trainer.start", lambda *_: pytest.fail("trained again"))


def test_workers_change_no_result_and_failures_stop_nothing(tmp_path, scratch_registry):
    (tmp_path / "faulty.py").write_text(FAULTY)
    rows = ["--methods", "erm", "gsat", "diwa-erm", "sugar-ens"]
    assert smoke(tmp_path / "alone", *rows, "--stack", 1).code == 0
    both = smoke(
        tmp_path / "both", *rows, "raises", "dies", "--plugin", tmp_path / "faulty.py", "--workers", 2, "--seeds", 1
    )

    assert both.code == 1
    assert "Failed: raises on sumotif-0.6, seed 1. ValueError: planted fault" in both.err
    assert "Failed: dies on sumotif-0.6, seed 1. The worker died with exit code 9" in both.err
    assert len(list((tmp_path / "both").glob("records/*/*.failed.log"))) == 2
    saved = list((tmp_path / "both").glob("records/*/*.predictions.pt"))
    assert len(saved) == 4
    for path in saved:
        twin = tmp_path / "alone" / path.relative_to(tmp_path / "both")
        torch.testing.assert_close(torch.load(path), torch.load(twin), rtol=0, atol=0)


def test_a_rerun_trains_only_what_is_missing(tmp_path):
    smoke(tmp_path, "--methods", "erm", "sugar-wa", "--seeds", 1)
    before = records(tmp_path)
    again = smoke(tmp_path, "--methods", "erm", "sugar-ens", "sugar-best")
    assert "2 of 4 jobs to train" in again.err
    assert records(tmp_path).items() > before.items()


def test_a_new_readout_runs_on_saved_weights(tmp_path, monkeypatch, scratch_registry):
    smoke(tmp_path, "--methods", "ens-erm", "--seeds", 1)
    forbid_training(monkeypatch)
    register_readout("last", version=1)(lambda pool: Vote(pool.members[-1:]))
    assert smoke(tmp_path, "--methods", "erm+last", "--seeds", 1).code == 0
    (record,) = records(tmp_path).values()
    assert record["readouts"]["last"]["test"] == record["members"][-1]["test"]


def test_a_record_holds_what_a_reader_needs(tmp_path):
    smoke(tmp_path, "--methods", "sugar-ens", "--seeds", 3)
    (record,) = records(tmp_path).values()
    assert (record["format"], record["seed"], record["device"], record["metric"]) == (2, 3, "cpu", "accuracy")
    assert {"settings", "data_hash", "software", "seconds", "versions"} <= record.keys()
    assert {"agg", "agg-mean", "agg-max", "agg-mean-uniform", "agg-max-uniform", "wa", "best"} <= record[
        "readouts"
    ].keys()
    for member in record["members"]:
        assert member["val"] == max(member["curve"]) == member["curve"][member["epoch"] - 1]
    assert record["readouts"]["best"]["val"] == max(member["val"] for member in record["members"])


def test_a_damaged_record_is_named_and_redone(tmp_path):
    smoke(tmp_path, "--methods", "erm", "--seeds", 1)
    (path,), (before,) = tmp_path.glob("records/*/*.json"), records(tmp_path).values()
    path.write_text(path.read_text()[:50])
    again = smoke(tmp_path, "--methods", "erm", "--seeds", 1)
    assert again.code == 0
    assert f"{path} is damaged" in again.err
    assert len(path.with_suffix(".damaged").read_text()) == 50
    assert records(tmp_path)[path.name]["members"][0]["curve"] == before["members"][0]["curve"]


def test_export_and_reuse(tmp_path, monkeypatch):
    smoke(tmp_path / "first", "--methods", "erm")
    assert run("export", tmp_path / "shared", "--out", tmp_path / "first").code == 0
    assert {path.suffix for path in (tmp_path / "shared").rglob("*.*") if path.is_file()} == {".json", ".npz"}
    forbid_training(monkeypatch)
    again = smoke(tmp_path / "second", "--methods", "erm", "--reuse", tmp_path / "shared")
    assert again.code == 0
    assert "2 of 2 runs are reused" in again.out
    pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / name / "table1.csv") for name in ("first", "second")))


def test_each_member_keeps_its_earliest_best_epoch(monkeypatch):
    seen = script_validation(monkeypatch, [[{"val": a}, {"val": b}] for a, b in [(50, 10), (70, 10), (70, 5)]])
    trained = train(setup_for("erm+ens", epochs=3, members=2))
    assert [member["epoch"] for member in trained.members] == [2, 1]
    assert torch.equal(trained.weights[0]["head.weight"], seen[1][0])
    assert torch.equal(trained.weights[1]["head.weight"], seen[0][1])


def test_erm_learns():
    training_data = setup_for("erm", load_dataset("spmotif-0.9").capped(3000, 300), epochs=6, pooling="max")
    model = training_data.new_model()
    model.load_state_dict(train(training_data).weights[0])
    assert training_data.validations["val"].score(Member(0, model)) > 60


def test_ciga_and_sugar_learn_to_find_chlorine_on_new_scaffolds(tmp_path):
    options = ["--methods", "ciga", "sugar-ens", "sugar-wa", "sugar+member", "--seeds", 1, "--set", "epochs=12"]
    options += ["width=32", "depth=2", "batch_size=16", "lr=0.005"]
    assert smoke(tmp_path, *options, datasets=[sheet(tmp_path / "my.csv")]).code == 0
    assert pd.read_csv(tmp_path / "table1.csv").test.min() > 90


@pytest.mark.parametrize("method", ["erm", "ciga"])
def test_divergence_is_a_failure(method):
    with pytest.raises(DivergedError):
        train(setup_for(method, lr=1e30))


def test_keys_cover_what_changes_the_result_and_nothing_else(monkeypatch):
    key = job_for("erm").key
    assert job_for("ERM", "SPMotif-0.90", epochs="40", members=3, ratio=0.5, fast=True).key == key
    assert job_for("sugar-wa").key == job_for("sugar-ens").key
    others = [job_for("erm", seed=2), job_for("erm", "spmotif-0.6"), job_for("erm", lr=0.01), job_for("ens-erm")]
    keys = {key, job_for("erm", fast=False).key, *(job.key for job in others)}
    monkeypatch.setattr(job_module, "PROTOCOL", job_module.PROTOCOL + 1)
    assert len(keys | {job_for("erm").key}) == 7


def test_jobs_go_seed_by_seed_and_longest_first():
    jobs = [replace(job_for(name), seed=seed) for name in ("erm", "sugar") for seed in (2, 1)]
    ordered = scheduler._in_turn([(request_for(job),) for job in jobs], {job.key: job.members for job in jobs})
    assert [(each.job.seed, each.job.model_spec.name) for (each,) in ordered] == [
        (1, "sugar"),
        (1, "erm"),
        (2, "sugar"),
        (2, "erm"),
    ]


def test_a_dry_run_estimates_and_writes_nothing(tmp_path):
    finished = smoke(tmp_path / "out", "--methods", "erm", "sugar-wa", "sugar-ens", "--dry-run")
    assert finished.code == 0
    assert "4 of 4 jobs to train (6 models)" in finished.out
    assert "Measured on this machine" in finished.out
    assert not (tmp_path / "out").exists()


def test_an_archive_carries_the_records(tmp_path, monkeypatch):
    smoke(tmp_path / "first", "--methods", "erm")
    archive = tmp_path / "my records.tar.gz"
    assert run("export", archive, "--out", tmp_path / "first").code == 0
    forbid_training(monkeypatch)
    assert "2 of 2 runs are reused" in smoke(tmp_path / "second", "--methods", "erm", "--reuse", archive).out
    assert run("export", tmp_path / "again", "--out", archive).code == 0
    assert records(tmp_path / "again") == records(tmp_path / "first")
    assert len(list((tmp_path / "again").rglob("*.npz"))) == 2

    archive.write_bytes(archive.read_bytes()[:-300])
    assert "is cut short" in smoke(tmp_path / "third", "--reuse", archive).err
    assert "which sugarbench did not write" in run("export", archive, "--out", tmp_path / "first").err


def test_an_archive_puts_nothing_outside_its_folder(tmp_path):
    (tmp_path / "note.json").write_text("{}")
    with tarfile.open(tmp_path / "odd.tar.gz", "w:gz") as archive:
        for name in ("records/../../escaped.json", "records/../escaped.json", "records/a/b.pt", "records/a/b.json"):
            archive.add(tmp_path / "note.json", name)
    folder = find_reusable(str(tmp_path / "odd.tar.gz"))
    assert [path.relative_to(folder).as_posix() for path in folder.rglob("*.*")] == ["records/a/b.json"]
    assert not list(folder.parent.rglob("escaped.json"))


def test_a_time_limit_stops_cleanly_and_the_same_command_carries_on(tmp_path, monkeypatch):
    """The clock here is the number of epochs that have begun."""
    begun, begin_epoch = [], Training.begin_epoch
    monkeypatch.setattr(Training, "begin_epoch", lambda self: begun.append(self.epoch) or begin_epoch(self))
    monkeypatch.setattr(time, "time", lambda: 1e9 + 20 * len(begun))
    options = ["--methods", "erm", "--seeds", 1, "--set", "epochs=5", "--time-limit", 1]
    stopped = smoke(tmp_path, *options)
    assert stopped.code == 1
    assert "The time limit is reached" in stopped.err
    assert not list(tmp_path.rglob("*.failed.log"))
    assert smoke(tmp_path, *options).code == 0
    assert begun == [0, 1, 2, 3, 4]


def test_a_worker_that_dies_with_a_stack_costs_only_the_job_at_fault(tmp_path, scratch_registry):
    (tmp_path / "faulty.py").write_text(FAULTY.replace("os._exit(9)", FATAL_AT_ONE_RATE))
    (tmp_path / "two.toml").write_text('rows = ["dies", { method = "dies", settings = { lr = 0.5 } }]')
    options = ["--plugin", tmp_path / "faulty.py", "--methods", "dies", "--workers", 1, "--seeds", 1]
    finished = smoke(tmp_path / "out", *options, table=tmp_path / "two.toml")
    assert finished.err.count("Failed: ") == 1
    assert [record["settings"][0]["lr"] for record in records(tmp_path / "out").values()] == [1e-3]

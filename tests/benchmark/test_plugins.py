"""Each file in examples/ runs as its own first lines say."""

import shlex
import sys

import pandas as pd
import pytest

from helpers import ROOT, job_for, run, script_validation, setup_for, smoke, train
from sugarbench import baselines
from sugarbench.benchmark import plugins
from sugarbench.benchmark.records import sharing

EXAMPLES = sorted(path for path in (ROOT / "examples").iterdir() if path.is_file())


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_example(path, tmp_path, monkeypatch, scratch_registry):
    monkeypatch.chdir(ROOT)
    command = next(line for line in path.read_text().splitlines() if line.lstrip("# ").startswith("sugarbench "))
    finished = run(*shlex.split(command.lstrip("# "))[1:], "--profile", "smoke", "--seeds", 1, "--out", tmp_path)
    assert finished.code == 0, finished.err
    assert (tmp_path / "sweep-sweep.png").exists() == (path.stem == "sweep")


@pytest.mark.parametrize("name", ["method.py", "pool.py", "average.py"])
def test_examples_pass_the_check(name, scratch_registry):
    assert run("check", ROOT / "examples" / name).code == 0


def test_a_users_layer_is_part_of_the_key(scratch_registry):
    plugins.load([ROOT / "examples" / "encoder.py"])
    assert "layer=graphconv" in job_for("erm", layer="graphconv").identity["versions"]


def test_a_new_method_joins_the_shipped_rows_and_alone_trains(tmp_path, monkeypatch, scratch_registry):
    (tmp_path / "t.toml").write_text('rows = ["erm", "irm"]\ndatasets = "spmotif-0.9"\nprofile = "smoke"')
    assert run("--table", tmp_path / "t.toml", "--out", tmp_path / "shipped").code == 0
    monkeypatch.setattr(sharing, "SHIPPED", tmp_path / "shipped")
    options = ["--table", tmp_path / "t.toml", "--plugin", ROOT / "examples" / "method.py", "--reuse", "shipped"]
    assert "2 of 6 jobs to train" in run(*options, "--out", tmp_path).err
    assert list(pd.read_csv(tmp_path / "t.csv").method.unique()) == ["erm", "irm", "decoupled"]
    compared = run("compare", "decoupled", *options, "--out", tmp_path)
    assert compared.code == 0
    assert "| IRM" in compared.out
    assert smoke(tmp_path, "--methods", "decoupled", "--tune").code == 0


def test_a_file_in_baselines_is_found(tmp_path, monkeypatch, scratch_registry):
    (tmp_path / "dropped_in.py").write_text((ROOT / "examples" / "method.py").read_text())
    monkeypatch.setattr(baselines, "__path__", [*baselines.__path__, str(tmp_path)])
    assert "decoupled" in run("--list").out
    del sys.modules["sugarbench.baselines.dropped_in"]


def test_an_installed_package_registers_through_an_entry_point(tmp_path, scratch_registry):
    (tmp_path / "lab_methods.py").write_text((ROOT / "examples" / "method.py").read_text())
    (info := tmp_path / "lab_methods-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab-methods\nVersion: 1")
    (info / "entry_points.txt").write_text("[sugarbench.plugins]\nlab = lab_methods")
    sys.path.append(str(tmp_path))
    assert "decoupled" in run("--list").out
    del sys.modules["lab_methods"]


def test_an_average_is_never_kept_from_before_it_began(scratch_registry, monkeypatch):
    plugins.load([ROOT / "examples" / "average.py"])
    script_validation(monkeypatch, [[{"val": score, "id_val": score}] for score in (90, 80, 70, 60)])
    trained = train(setup_for("averaged", epochs=4))
    assert trained.members[0]["epoch"] == trained.members[0]["id_epoch"] == 3
    assert trained.weights[0]["average.n_averaged"] == 3


def test_check_passes_an_average_that_loss_updates(tmp_path, scratch_registry):
    source = (ROOT / "examples" / "average.py").read_text().replace("0.5:", "0:")
    source = source.replace("after_step(self, progress)", "loss(self, out, batch, progress)")
    (tmp_path / "mine.py").write_text(f"{source}        return super().loss(out, batch, progress)\n")
    finished = run("check", tmp_path / "mine.py")
    assert finished.code == 0, finished.out


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("return (unit @", "return (unit.detach() @ unit.detach().T).sum() or (unit @", "has no gradient"),
        ("    def diversity", "    shares_batches = False\n\n    def diversity", "never called"),
    ],
)
def test_check_fails_a_joint_loss_that_does_nothing(tmp_path, scratch_registry, old, new, words):
    (tmp_path / "mine.py").write_text((ROOT / "examples" / "pool.py").read_text().replace(old, new))
    finished = run("check", tmp_path / "mine.py")
    assert finished.code == 1
    assert words in finished.out

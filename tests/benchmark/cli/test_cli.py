import configparser
import subprocess
import sys

import pandas as pd
import pytest

from helpers import ROOT, run, smoke
from sugarbench.baselines import register
from sugarbench.baselines.core import registry
from sugarbench.baselines.erm import ERM
from sugarbench.benchmark.planning.plan import Choices, make_plan
from sugarbench.benchmark.planning.table import find_tables
from sugarbench.datasets import InputError

PAPER_ORDER = "erm irm vrex ibirm eiil grea gsat disc cal gil dir ciga diwa-erm diwa ens-erm ens sugar-wa sugar-ens"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--methods cgia", ["'cgia'", "Did you mean 'ciga'"]),
        ("--methods erm+agg", ["'erm+agg'", "edge scores"]),
        ("--methods erm+nothing", ["'+nothing'", "+wa"]),
        ("--datasets qm9", ["'qm9'", "spmotif-B"]),
        ("--datasets spmotif-2", ["spmotif-2", "0 to 1"]),
        ("--set epoch=3", ["'epoch'", "'epochs'"]),
        ("--set epochs=0", ["epochs=0", "greater than 0"]),
        ("--set epochs=1.5", ["epochs=1.5", "integer"]),
        ("--set lr=nan", ["lr=nan", "finite"]),
        ("--set dropout=1", ["dropout=1", "less than 1"]),
        ("--set pooling=median", ["pooling=median", "'max'"]),
        ("--set sugar.rho=1.5", ["rho=1.5", "1"]),
        ("--set erm.alpha=1", ["erm setting 'alpha'", "epochs"]),
        ("--set cgia.alpha=1", ["'cgia'", "ciga"]),
        ("--methods erm --set members=3", ["members=3", "Remove it"]),
        ("--methods eiil --set environments=true", ["environments=true", "irm"]),
        ("--set epochs", ["'epochs'", "KEY=VALUE"]),
        ("--device cuda:99", ["'cuda:99'", "Use"]),
        ("--device tpu", ["'tpu'", "cpu"]),
        ("--workers 0", ["'0'", "1 or more"]),
        ("--seeds one", ["'one'", "whole number"]),
        ("--profile huge", ["'huge'", "quick"]),
        ("--table 9", ["'9'", "controls"]),
        ("--table missing.toml", ["missing.toml", "path"]),
        ("--settings missing.toml", ["missing.toml", "path"]),
        ("--plugin missing.py", ["missing.py", ".py file"]),
        ("--reuse nowhere", ["'nowhere'", "shipped"]),
        ("--out /dev/null/results", ["/dev/null/results", "--out"]),
    ],
)
def test_bad_input_ends_with_one_message_before_training(tmp_path, arguments, words):
    finished = smoke(tmp_path, *arguments.split())
    assert (finished.code, finished.out, finished.err.count("\n")) == (2, "", 1)
    assert all(word in finished.err for word in words), finished.err
    assert not list(tmp_path.rglob("*.json"))


def test_table_1(tmp_path):
    assert smoke(tmp_path, "--seeds", 1, "--set", "inference_steps=50").code == 0
    results = pd.read_csv(tmp_path / "table1.csv")
    assert list(results.columns[:7]) == ["method", "dataset", "seed", "profile", "val", "test", "seconds"]
    assert list(results.method) == [*PAPER_ORDER.split(), "gala", "prune", "dive"]
    assert results.test.between(0, 100).all()
    assert "85.51" in (tmp_path / "table1-vs-paper.md").read_text()


@pytest.mark.slow
def test_table_1_on_all_columns_through_run_all(tmp_path):
    command = [sys.executable, ROOT / "run_all.py", "--table", "1", "--profile", "smoke", "--out", tmp_path]
    subprocess.run(command, check=True)
    assert len(pd.read_csv(tmp_path / "table1.csv").groupby(["method", "dataset"])) == 21 * 6


def test_controls(tmp_path):
    assert smoke(tmp_path, "--seeds", 1, table="controls", datasets=["spmotif-0.9"]).code == 0
    results = pd.read_csv(tmp_path / "controls.csv").set_index("label")
    assert (len(results), results.key.nunique()) == (22, 15)
    assert results.dataset["ERM, clean data"] == "spmotif-0.9-clean"
    assert results.kept["SuGAr, uniform average"] == 2
    assert "Does it rest on batch 32?" in (tmp_path / "controls.md").read_text()


def test_subgraphs(tmp_path):
    assert smoke(tmp_path, "--seeds", 1, table="subgraphs").code == 0
    results = pd.read_csv(tmp_path / "subgraphs.csv").set_index("label")
    assert results[["edge_auc", "edge_precision", "both_motifs"]].notna().all(axis=None)
    assert results.edge_auc["Random scores"] == pytest.approx(50, abs=5)
    assert list(results.overlap.dropna().index) == ["CIGA pool, mean member", "SuGAr, mean member"]
    assert "LECI (oracle)" in results.index


def test_narrower_settings_win_and_reach_only_their_method(tmp_path):
    (tmp_path / "mine.toml").write_text('width = 8\nlr = 0.5\n["spmotif-0.9".ciga]\nwidth = 16\n')
    given = {"ciga.alpha": "4", "alpha": "2", "lr": "0.1"}
    choices = Choices("smoke", ["ciga", "ens", "sugar-wa"], ["spmotif-0.9"], [1], given, tmp_path / "mine.toml")
    found = [run.job.settings for run in make_plan(*find_tables("1"), choices).runs]
    assert [(s["alpha"], s["width"], s["lr"]) for s in found] == [(4, 16, 0.1), (4, 16, 0.1), (2, 8, 0.1)]


def test_list_shows_everything_registered():
    listing = run("--list").out
    assert all(entry.name in listing for entry in registry.entries("method", "pool", "row", "read-out"))
    assert "rho=0.95" in listing


def test_the_registry_refuses_a_duplicate():
    with pytest.raises(InputError, match="'erm' is already registered"):
        register("ERM", version=1)(ERM)


def test_the_readmes_method_runs(tmp_path, scratch_registry):
    (tmp_path / "mine.py").write_text((ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0])
    rows = ["--methods", "decoupled", "decoupled+wa", "--set", "decoupled.weight=0.5", "--seeds", 1]
    assert smoke(tmp_path, "--plugin", tmp_path / "mine.py", *rows).code == 0
    assert run("check", tmp_path / "mine.py").code == 0


def test_check_explains_a_fault(tmp_path, scratch_registry):
    source = (ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0]
    (tmp_path / "mine.py").write_text(source.replace("out.logits.square()", "out.logits.detach().square()"))
    finished = run("check", tmp_path / "mine.py")
    assert (finished.code, finished.out.count("FAIL")) == (1, 1)
    assert "'penalty' moves no parameter" in finished.out


def test_help_does_not_import_torch():
    finished = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / "run_all.py", "--help"], capture_output=True, text=True
    )
    assert "--profile" in finished.stdout
    assert "argparse" in finished.stderr
    assert "torch" not in finished.stderr


def test_a_reader_that_stops_early_is_no_error():
    command = [sys.executable, ROOT / "run_all.py", "--list"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_setup_lists_every_package():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    sources = (file for folder in ("baselines", "benchmark", "datasets") for file in (ROOT / folder).rglob("*.py"))
    folders = {".".join(["sugarbench", *file.parent.relative_to(ROOT).parts]) for file in sources}
    assert set(config["options"]["packages"].split()) == folders | {"sugarbench"}


@pytest.mark.slow
def test_the_speed_benchmark_runs():
    finished = run("speed", "ciga-32", "--rounds", 1, "--graphs", 64)
    assert finished.code == 0
    assert float(finished.out.splitlines()[-1].split("|")[4]) > 0

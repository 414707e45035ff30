"""A score belongs to the code and the data that made it."""

import importlib
import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from helpers import ROOT, job_for, run, smoke
from sugarbench.benchmark import plugins
from sugarbench.benchmark.api import load_model, run_table

METHOD = """
import pathlib, sys
sys.path.insert(0, str(pathlib.Path(__file__).parents[1] / "library"))
from lab.terms import WEIGHT
from sugarbench.baselines import register
from sugarbench.baselines.erm import ERM

@register("mine", version=1)
class Mine(ERM):
    def loss(self, out, batch, progress):
        return {"risk": self.task.loss(out.logits, batch.y), "size": WEIGHT * 1.0 * out.logits.square().mean()}
"""
DATA = """
import pathlib
import numpy as np
from sugarbench.datasets import Classification, Dataset, GraphSet, Source, register_dataset

def build():
    shift = float(pathlib.Path(__file__).with_name("shift.txt").read_text())
    graphs = [{"x": np.random.rand(2, 3) + shift + 1.0, "edge_index": [[0], [1]], "y": n % 2} for n in range(20)]
    return Dataset(dict.fromkeys(["train", "val", "test"], GraphSet.from_graphs(graphs)), Classification(2))

register_dataset("pairs")(lambda: Source("pairs", "Pairs", build, version=1))
"""


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def lab(tmp_path, scratch_registry):
    for name, text in {
        "plugins/mine.py": METHOD,
        "plugins/data.py": DATA,
        "plugins/shift.txt": "0",
        "library/lab/terms.py": "WEIGHT = 1.0\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    yield tmp_path
    sys.modules.pop("lab", None)


def train_mine(lab):
    return smoke(lab / "out", "--plugin", lab / "plugins" / "mine.py", "--methods", "erm", "mine", "--seeds", 1)


@pytest.mark.parametrize("file", ["plugins/mine.py", "library/lab/terms.py"])
def test_an_edit_retrains_the_method_and_is_named(lab, file):
    train_mine(lab)
    edit(lab / file, "1.0", "9.0")
    again = train_mine(lab)
    assert "1 of 2 jobs to train" in again.err
    assert f"records of mine are out of date, since the code in {lab / file} changed" in again.err
    weights = {path.read_bytes() for path in (lab / "out").glob("records/*/mine-*.predictions.pt")}
    assert len(weights) == 2


def test_comments_and_the_folder_are_not_part_of_the_key(lab):
    plugins.load([lab / "plugins" / "mine.py"])
    key = job_for("mine").key
    shutil.copytree(lab / "plugins", lab / "moved")
    edit(lab / "moved" / "mine.py", "class Mine(ERM):", 'class Mine(ERM):  # mine\n\n    """Said at last."""')
    edit(lab / "library/lab/terms.py", "WEIGHT = 1.0", "# tried 2 as well\nWEIGHT = (1.0)")
    plugins.load([lab / "moved" / "mine.py"])
    assert job_for("mine").key == key


def test_an_edit_between_two_calls_of_run_table(lab):
    options = {"profile": "smoke", "methods": "mine", "datasets": "sumotif-0.6", "seeds": [1], "out": lab / "out"}
    run_table(plugins=lab / "plugins" / "mine.py", **options)
    edit(lab / "plugins" / "mine.py", "WEIGHT * 1.0", "WEIGHT / 0.0")
    with pytest.raises(RuntimeError, match="1 job failed"):
        run_table(plugins=lab / "plugins" / "mine.py", **options)


@pytest.mark.parametrize(("file", "old", "new"), [("data.py", "1.0", "2.0"), ("shift.txt", "0", "5")])
def test_an_edited_data_set_is_built_and_trained_again(lab, file, old, new):
    def train(*seeds):
        options = ["--plugin", lab / "plugins" / "data.py", "--methods", "erm", "--seeds", *seeds]
        return smoke(lab / "out", *options, datasets=["pairs"]).err

    train(1)
    assert "0 of 1 jobs to train" in train(1)
    edit(lab / "plugins" / file, old, new)
    said = train(1, 2)
    assert "2 of 2 jobs to train" in said
    assert "the data of pairs changed" in said
    assert len({json.loads(path.read_text())["data_hash"] for path in lab.glob("out/records/*/*.json")}) == 2


def test_a_data_set_that_names_its_files_is_built_once(lab):
    edit(lab / "plugins" / "data.py", "version=1", "version=1, checksums={'shift.txt': 'abc'}")
    assert run("data", "prepare", "pairs", "--plugin", lab / "plugins" / "data.py").code == 0
    (lab / "plugins" / "shift.txt").unlink()
    assert run("data", "prepare", "pairs", "--plugin", lab / "plugins" / "data.py").code == 0


def test_two_plugins_do_not_share_a_helpers_name(tmp_path, scratch_registry):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "my_utils.py").write_text(f"NAME = {name!r}")
        (tmp_path / name / "mine.py").write_text("import my_utils")
    finished = run("--list", "--plugin", tmp_path / "a" / "mine.py", tmp_path / "b" / "mine.py")
    assert finished.code == 2
    assert "in place of the my_utils.py beside it" in finished.err


def test_records_of_different_data_never_share_a_column(tmp_path):
    smoke(tmp_path, "--methods", "erm")
    path = next(tmp_path.glob("records/*/erm-seed1-*.json"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"data_hash": "other"}))
    for options in (["erm", "--report-only"], ["erm", "irm", "--seeds", 1]):
        finished = smoke(tmp_path, "--methods", *options)
        assert finished.code == 2
        assert "would mix different graphs" in finished.err
    assert not list(tmp_path.glob("records/*/irm-*"))


def test_predict_refuses_an_edited_encoder(tmp_path, scratch_registry):
    plugin = shutil.copy(ROOT / "examples" / "encoder.py", tmp_path / "encoder.py")
    smoke(tmp_path, "--plugin", plugin, "--methods", "erm", "--seeds", 1, "--set", "layer=graphconv")
    edit(plugin, "return self.conv", "return -self.conv")
    options = ["--method", "erm", "--out", tmp_path, "--to", tmp_path / "p.csv", "--plugin", plugin]
    finished = run("predict", "sumotif-0.6", *options)
    assert finished.code == 2
    assert f"the code in {plugin} changed" in finished.err
    edit(plugin, "return -self.conv", "return self.conv")
    plugins.unload()
    assert load_model("erm", tmp_path, plugins=[plugin]).classes == ("0", "1", "2")


def test_an_edit_of_a_built_in_method_changes_its_key_alone(tmp_path):
    for folder in ("baselines", "benchmark", "datasets"):
        shutil.copytree(ROOT / folder, tmp_path / "sugarbench" / folder)
    edit(tmp_path / "sugarbench/baselines/ciga.py", "self.settings.alpha *", "2 * self.settings.alpha *")
    edit(tmp_path / "sugarbench/baselines/erm.py", "    def forward", "    # A remark.\n    def forward")
    names = ["erm", "vrex", "ciga", "sugar"]
    script = "import helpers, sugarbench.benchmark.plugins as p; p.load(); "
    script += f"print(*(helpers.job_for(name).key for name in {names}))"
    path = os.pathsep.join([str(tmp_path), str(ROOT / "tests" / "support")])
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}
    )
    same = [key == job_for(name).key for name, key in zip(names, printed.decode().split(), strict=True)]
    assert same == [True, True, False, False]


def test_the_list_of_released_code_is_current():
    """If not, run python -m sugarbench.datasets.core.released_code. Until then, edited files are part of keys."""
    from sugarbench.datasets.core.released_code import RELEASED, listing

    assert RELEASED.read_text() == listing()


def test_a_prediction_that_is_not_finite_fails_the_job(lab):
    forward = """
    def forward(self, batch):
        out = super().forward(batch)
        out.logits = out.logits if self.training else out.logits * float("nan")
        return out
"""
    (lab / "plugins" / "mine.py").write_text(METHOD + forward)
    finished = train_mine(lab)
    assert finished.code == 1
    assert "A prediction is not finite" in finished.err
    assert list(pd.read_csv(lab / "out" / "table1.csv").method) == ["erm"]


def test_a_helper_that_was_imported_before_its_edit_is_loaded_again(lab):
    sys.path.insert(0, str(lab / "library"))
    importlib.import_module("lab.terms")
    edit(lab / "library/lab/terms.py", "1.0", "9.0")
    plugins.load([lab / "plugins" / "mine.py"])
    assert sys.modules[job_for("mine").model_spec.method.__module__].WEIGHT == 9


def test_a_helper_that_no_import_statement_names(lab):
    by_name = "import importlib; WEIGHT = importlib.import_module('lab.terms').WEIGHT"
    edit(lab / "plugins" / "mine.py", "from lab.terms import WEIGHT", by_name)
    train_mine(lab)
    edit(lab / "library/lab/terms.py", "1.0", "9.0")
    assert "1 of 2 jobs to train" in train_mine(lab).err


def test_a_helper_that_is_found_only_in_training_fails_the_job(lab):
    (lab / "late").mkdir()
    (lab / "late" / "late_terms.py").write_text("")
    late = f"sys.path.append({str(lab / 'late')!r}); import late_terms\n        return {{"
    edit(lab / "plugins" / "mine.py", "return {", late)
    assert "Import it at the top of your file" in train_mine(lab).err


def test_a_set_that_rounds_differently_shares_its_column_and_says_so(tmp_path):
    options = {"table": "dida", "datasets": ["dynamic-communities-0.8"]}
    smoke(tmp_path, "--methods", "dynamic-irm", **options)
    path = next(tmp_path.glob("records/*/*seed1*.json"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"data_hash": "other"}))
    assert "with other rounding: Communities-0.8." in smoke(tmp_path, "--methods", "dynamic-irm", **options).out

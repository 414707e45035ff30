"""tests/support/format1 holds a run as release 0.1 wrote it, with its inputs and predictions. Never edit it."""

import json
import shutil

import pandas as pd
import pytest

from helpers import ROOT, run
from sugarbench.benchmark.api import load_records

ORIGINAL = ROOT / "tests" / "support" / "format1"
EXPECTED = json.loads((ORIGINAL / "expected.json").read_text())
TABLE = "--table 1 --datasets sumotif-0.6 rings --methods erm decoupled --plugin method.py dataset.py "
TABLE += "--profile smoke --seeds 1 --set width=8 depth=2 --out run"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, scratch_registry):
    monkeypatch.chdir(shutil.copytree(ORIGINAL, tmp_path / "copy"))


@pytest.mark.parametrize("method", EXPECTED)
def test_it_predicts_the_same(method):
    assert run("predict", "new.csv", "--out", "run", "--method", method, "--dataset", "train.csv").code == 0
    assert list(pd.read_csv("predictions.csv").p_1) == pytest.approx(EXPECTED[method], abs=1e-4)


def test_its_records_open_and_fill_their_table():
    assert load_records("run").key.nunique() == 7
    before = pd.read_csv("run/table1.csv")
    assert "0 of 4 jobs to train" in run(*TABLE.split()).err
    pd.testing.assert_frame_equal(pd.read_csv("run/table1.csv")[before.columns], before)


def test_a_plugins_weights_predict():
    options = ["--method", "decoupled", "--dataset", "rings", "--plugin", "method.py", "dataset.py"]
    assert run("predict", "rings", "--out", "run", *options).code == 0


@pytest.mark.parametrize(("file", "old", "new"), [("method.py", "square()", "abs()"), ("dataset.py", "600", "500")])
def test_they_do_not_outlive_an_edit(tmp_path, file, old, new):
    path = tmp_path / "copy" / file
    path.write_text(path.read_text().replace(old, new))
    assert "2 of its 4 runs have no record" in run(*TABLE.split(), "--report-only").err


def test_its_tuned_file_applies(tmp_path):
    (tmp_path / "tuned.toml").write_text(
        '["sumotif-0.6".decoupled]\nweight = 0.1\n[tuning]\ntrials = 3\nseed = 0\nprofile = "smoke"\n'
        '[tuning.searched]\n"sumotif-0.6" = ["erm", "decoupled"]\n'
    )
    table = run(*TABLE.split(), "--settings", tmp_path / "tuned.toml").out
    assert "Tuned by validation: decoupled on sumotif-0.6 with 3 trials" in table

"""Nothing is overwritten silently."""

import tomllib

import pytest

from helpers import run, smoke
from molecules import sheet


def test_a_smaller_table_keeps_the_full_one(tmp_path):
    smoke(tmp_path, "--methods", "erm", "irm")
    full = (tmp_path / "table1.md").read_text()
    assert "Kept the earlier" not in smoke(tmp_path, "--methods", "erm", "irm").err
    assert f"in {tmp_path / 'earlier' / '1'}" in smoke(tmp_path, "--methods", "erm", "--seeds", 1).err
    assert (tmp_path / "earlier" / "1" / "table1.md").read_text() == full
    assert "IRM" not in (tmp_path / "table1.md").read_text()


def test_a_report_at_the_wrong_profile_leaves_the_table(tmp_path):
    smoke(tmp_path, "--methods", "erm")
    before = (tmp_path / "table1.md").read_text()
    finished = smoke(tmp_path, "--methods", "erm", "--report-only", "--profile", "quick")
    assert (tmp_path / "table1.md").read_text() == before
    assert finished.code == 1
    assert "at the profile quick" in finished.err


@pytest.mark.parametrize(("name", "options"), [("table1.csv", []), ("table1.md", []), ("tuned.toml", ["--tune"])])
def test_a_users_own_file_is_refused_before_training(tmp_path, name, options):
    (tmp_path / name).write_text("mine = 1")
    finished = smoke(tmp_path, "--methods", "erm", *options)
    assert (tmp_path / name).read_text() == "mine = 1"
    assert finished.code == 2
    assert not list(tmp_path.rglob("*.json"))


def test_a_second_tuning_adds_to_the_first(tmp_path):
    data = sheet(tmp_path / "my.csv")
    smoke(tmp_path, "--methods", "fingerprint-rf", "--tune", "--trials", 3, "--set", "trees=5", datasets=[data])
    smoke(tmp_path, "--methods", "irm", "--tune", "--trials", 2)
    tuned = tomllib.loads((tmp_path / "tuned.toml").read_text())
    assert "leaf_size" in tuned["my.csv"]["fingerprint-rf"]
    assert "penalty" in tuned["sumotif-0.6"]["irm"]
    table = smoke(tmp_path, "--methods", "irm", "--settings", tmp_path / "tuned.toml", "--seeds", 1).out
    assert "irm on sumotif-0.6 with 2 trials" in table


def test_explain_and_predict_keep_what_they_replace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    smoke("results/runs", "--methods", "gsat", "--seeds", 1, "--set", "width=8", datasets=[sheet(tmp_path / "my.csv")])
    (tmp_path / "two.csv").write_text("smiles\nCCO\nCCN\n")
    (tmp_path / "one.csv").write_text("smiles\nCCC\n")
    for name in ("two.csv", "one.csv"):
        assert run("explain", name, "--method", "gsat").code == 0
        assert run("predict", name, "--method", "gsat").code == 0
    assert [path.name for path in tmp_path.glob("explanations/*.png")] == ["row-2.png"]
    assert len(list(tmp_path.glob("explanations/earlier/1/*.png"))) == 2
    assert "CCN" in (tmp_path / "earlier" / "1" / "predictions.csv").read_text()

    assert run("predict", "one.csv", "--method", "gsat", "--to", "two.csv").code == 2
    assert (tmp_path / "two.csv").read_text() == "smiles\nCCO\nCCN\n"

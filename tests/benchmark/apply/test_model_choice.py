"""`predict` uses the model that the user means."""

import re
import zipfile

import pandas as pd
import pytest

from helpers import ROOT, run
from molecules import sheet
from sugarbench.benchmark import plugins


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sheet(tmp_path / "my.csv", "smiles,pIC50", "{smiles},{y}.5")
    (tmp_path / "new.csv").write_text("smiles\nClc1ccccc1CC2CCC2\nOc1ccccc1CC2CCC2\n")


def train(active, *options):
    rule = ["--threshold", 1, "--active", active, "--seeds", 1]
    return run("--datasets", "my.csv", "--profile", "smoke", *rule, *(options or ["--methods", "fingerprint-rf"]))


def predict(*options):
    finished = run("predict", "new.csv", *options)
    assert finished.code == 0, finished.err
    return list(pd.read_csv("predictions.csv").prediction), finished.err


def test_the_last_tables_model_answers_and_says_its_rule():
    for active in ("above", "below", "above"):
        train(active)
    classes, said = predict("--method", "fingerprint-rf")
    assert classes == ["active", "inactive"]
    assert "my.csv" in said
    assert "above" in said

    (other,) = re.findall(r"(\S+@\w+) +no .* below", run("models").out)
    assert predict("--model", other)[0] == ["inactive", "active"]


def test_the_kept_epoch_is_named(tmp_path):
    train("above", "--methods", "erm", "--set", "epochs=3", "lr=1e-12")
    assert re.search("It kept epoch [123] of 3, by validation", predict("--method", "erm")[1])


def test_without_a_method_the_row_that_validates_best_answers():
    train("above", "--methods", "erm", "fingerprint-rf", "--set", "lr=1e-12", "width=4")
    assert "Of 2 rows, fingerprint-rf has the best validation score" in predict()[1]


def test_several_settings_in_one_table_are_listed(tmp_path):
    (tmp_path / "t.toml").write_text('rows = [{method = "erm"}, {method = "erm", settings = {width = 8}}]')
    assert train("above", "--table", "t.toml", "--methods", "erm").code == 0
    finished = run("predict", "new.csv", "--method", "erm")
    assert finished.code == 2
    assert "width=8" in finished.err
    assert "--model" in finished.err


@pytest.mark.parametrize("later", [["fingerprint-rf"], ["erm", "--set", "lr=1e30"]])
def test_a_model_of_another_rule_does_not_stand_in(later):
    train("below", "--methods", "erm")
    train("above", "--methods", *later)
    finished = run("predict", "new.csv", "--method", "erm")
    assert finished.code == 2
    assert "below" in finished.err


def test_damaged_weights_are_refused(tmp_path):
    train("above")
    (path,) = tmp_path.rglob("*.weights.pt")
    with zipfile.ZipFile(path) as archive:
        tensor = archive.read(max(archive.infolist(), key=lambda info: info.file_size * ("data/" in info.filename)))
    path.write_bytes(path.read_bytes().replace(tensor, bytes(len(tensor))))
    finished = run("predict", "new.csv", "--method", "fingerprint-rf")
    assert finished.code == 2
    assert "is damaged" in finished.err


def test_a_file_of_the_same_name_does_not_answer_for_another(tmp_path):
    train("above")
    (tmp_path / "first").mkdir()
    (tmp_path / "my.csv").rename(tmp_path / "first" / "my.csv")
    sheet(tmp_path / "my.csv", "smiles,pIC50", "{smiles},{y}.25")
    train("above")
    assert run("predict", "new.csv", "--dataset", "first/my.csv").code == 2
    assert run("predict", "new.csv", "--dataset", "my.csv").code == 0


def test_our_layer_never_stands_in_for_a_plug_ins_of_the_same_name(scratch_registry):
    encoder = ROOT / "examples" / "encoder.py"
    assert train("above", "--methods", "erm", "--plugin", encoder, "--set", "layer=graphconv", "width=8").code == 0
    predict("--method", "erm", "--plugin", encoder)
    plugins.unload()
    refused = run("predict", "new.csv", "--method", "erm")
    assert refused.code == 2
    assert "--plugin" in refused.err

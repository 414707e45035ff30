import json
from dataclasses import replace

import pandas as pd
import pytest
import torch

from helpers import run, script_validation, setup_for, smoke, train
from molecules import sheet
from sugarbench.benchmark.api import load_model, load_records, run_table
from sugarbench.benchmark.training.training import Training
from sugarbench.datasets import from_graphs, load_dataset


def test_each_rule_keeps_its_own_epoch(monkeypatch):
    seen = script_validation(monkeypatch, [[{"val": a, "id_val": b}] for a, b in [(50, 90), (70, 80), (60, 90)]])
    trained = train(setup_for("erm", epochs=3))
    for rule, epoch in {"val": 1, "id": 0, "last": 2}.items():
        assert torch.equal(trained.by_rule[rule][0]["head.weight"], seen[epoch][0])


def test_other_rules_need_no_training_after_a_default_run(tmp_path, monkeypatch):
    rows = ["--methods", "erm", "sugar-ens", "--seeds", 1, "--set", "epochs=4", "lr=0.01"]
    assert "lacks the bias of the training graphs" in smoke(tmp_path, *rows).out
    monkeypatch.setattr(Training, "__init__", lambda *_: pytest.fail("trained again"))
    (erm,) = (json.loads(path.read_text()) for path in tmp_path.glob("records/*/erm-*.json"))
    (history,) = erm["members"]

    for rule, words, epoch in [("id", "graphs like the training data", history["id_epoch"]), ("last", "last epoch", 4)]:
        finished = smoke(tmp_path, *rows, "--select", rule, "--report-only")
        assert finished.code == 0
        assert words in finished.out
        table = pd.read_csv(tmp_path / "table1.csv").set_index("method")
        assert set(table["select"]) == {rule}
        assert table.val["erm"] == pytest.approx(history["curve"][epoch - 1])
        test = load_dataset("sumotif-0.6").capped(96, 48).test
        for method in table.index:
            said = load_model(method, tmp_path).predict(test)[0].argmax(1)
            assert 100 * float((said == test.y).double().mean()) == pytest.approx(table.test[method])
    assert erm["readouts"]["model@id"]["id_val"] == max(history["id_curve"])

    another = smoke(tmp_path, "--methods", "sugar-wa", *rows[3:], "--select", "id")
    assert "0 of 1 jobs to train (0 models). 1 job to score" in another.err
    assert set(load_records(tmp_path, select="last").readout) == {"model", "agg", "wa"}


def test_a_row_may_have_its_own_rule(tmp_path):
    (tmp_path / "two.toml").write_text('rows = ["erm", { method = "erm", select = "last" }]')
    finished = smoke(tmp_path / "out", "--seeds", 1, table=tmp_path / "two.toml")
    assert "1 of 1 jobs to train" in finished.err
    assert "Selection for ERM (select=last): each model's last epoch" in finished.out


def test_id_is_refused_without_such_a_split_and_is_val_where_that_is_unshifted(tmp_path):
    options = [tmp_path / "out", "--methods", "erm", "--seeds", 1, "--set", "width=8", "--select", "id"]
    refused = smoke(*options, datasets=[sheet(tmp_path / "my.csv")])
    assert refused.code == 2
    assert "no validation split that is drawn like its training data" in refused.err
    assert smoke(*options, "--split", "random", datasets=[tmp_path / "my.csv"]).code == 0


def test_an_oracle_is_named(tmp_path):
    caption = smoke(tmp_path, "--methods", "erm", "--report-only", table="2", datasets=["cmnist", "sst5"]).out
    assert "The validation split of CMNIST is drawn like the test split, so choosing by it is an oracle." in caption


def test_the_id_split_changes_no_records_hash_but_keys_a_users_graphs(tmp_path):
    data = load_dataset("spmotif-0.9")
    without = replace(data, splits={name: graphs for name, graphs in data.splits.items() if name != "id_val"})
    assert without.content_hash == data.content_hash
    like_train = data.splits["id_val"]
    assert float((like_train.y == like_train.fields["base"]).float().mean()) == pytest.approx(0.9, abs=0.03)

    splits = [graphs[:30] for graphs in (data.train, data.val, data.test)]
    names = [from_graphs("mine", *splits, id_val=graphs) for graphs in (None, like_train[:30], like_train[30:60])]
    assert len(set(names)) == 3
    results = run_table(methods="erm", datasets=names[1], profile="smoke", seeds=[1], select="id", out=tmp_path)
    assert results.id_val.notna().all()


def test_links_have_a_last_epoch_also_when_they_stop_early(tmp_path):
    options = ["--methods", "dynamic-vrex", "--seeds", 1, "--set", "epochs=9", "least_epochs=1", "patience=1", "lr=1"]
    assert smoke(tmp_path, *options, "--select", "last", table="dida", datasets=["dynamic-communities-0.8"]).code == 0
    (record,) = (json.loads(path.read_text()) for path in tmp_path.glob("records/*/*.json"))
    curve = record["members"][0]["curve"]
    assert len(curve) < 9
    assert record["readouts"]["model@last"]["val"] == pytest.approx(curve[-1])


def test_settings_names_where_each_came_from():
    shown = run("settings", "ciga", "--table", "2", "--datasets", "ec50-size", "--set", "lr=0.01").out
    lines = {line.split()[0]: " ".join(line.split()[1:]) for line in shown.splitlines() if line}
    assert lines["alpha"] == "16.0 shipped: the authors', from the scripts of Chen et al. 2022 and 2023"
    assert lines["epochs"] == "40 the profile paper"
    assert lines["width"] == "128 the data set"
    assert lines["lr"] == "0.01 --set"

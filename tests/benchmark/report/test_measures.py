import json
import re
import shutil

import pandas as pd
import pytest
import torch

from helpers import ROOT, awkward_graphs, run, smoke
from sugarbench.benchmark.records.predictions import packed, unpacked
from sugarbench.benchmark.report.tables.standings import paired, welch
from sugarbench.datasets import Classification, Groups, MultiLabel, Regression
from sugarbench.datasets.core.groups import worst_group
from sugarbench.datasets.core.tasks import Balanced

MEASURES = """
from sugarbench.baselines import register_measure

@register_measure("spoiler")
def spoiler(predictions, graphs):
    graphs.y.zero_()
    return predictions.zero_().sum() + 0.00123

@register_measure("error", "Error rate (%)", higher_is_better=False)
def error(predictions, graphs):
    return 100 * (predictions.argmax(1) != graphs.y).double().mean()
"""
REVERSED = """
from sugarbench.baselines import Output, register
from sugarbench.baselines.erm import ERM

@register("reversed")
class Reversed(ERM):
    def forward(self, batch):
        out = super().forward(batch)
        return out if self.training or self.settings.width == 16 else Output(-out.logits, out.embedding)
"""


def test_a_record_holds_the_loss_terms_the_training_score_and_the_parameters(tmp_path):
    smoke(tmp_path, "--methods", "erm", "ens-erm", "erm+wa-uniform", "disc", "sugar-ens", "--seeds", 1)
    table = pd.read_csv(tmp_path / "table1.csv").set_index("method")
    one = (4 * 32 + 32) + 3 * (32 * 32 + 4 * 32) + (32 * 3 + 3)
    assert list(table.parameters[["erm", "ens-erm", "erm+wa-uniform"]]) == [one, 2 * one, one]
    assert table.train.between(0, 100).all()
    records = {path.name.split("-seed")[0]: json.loads(path.read_text()) for path in tmp_path.glob("records/*/*.json")}
    assert list(records["sugar-pool"]["losses"]) == ["risk", "contrast", "diversity"]
    assert records["erm-pool"]["losses"]["risk"] == pytest.approx([1.1, 1.1], abs=0.1)  # log 3, for each member
    assert [value is None for value in records["disc"]["losses"]["swap"]] == [True, False]


def test_a_new_measure_is_worked_out_from_exported_predictions(tmp_path, scratch_registry):
    rows = ["--methods", "erm", "sugar-ens", "--seeds", 1]
    smoke(tmp_path / "first", *rows)
    run("export", tmp_path / "shared", "--out", tmp_path / "first")
    (tmp_path / "error.py").write_text(MEASURES)
    options = [*rows, "--reuse", tmp_path / "shared", "--plugin", tmp_path / "error.py", "--report-only"]
    for rule in ("val", "last"):
        assert "Error rate (%)" in smoke(tmp_path / "second", *options, "--select", rule).out
        table = pd.read_csv(tmp_path / "second" / "table1.csv")
        assert list(table.error) == pytest.approx(list(100 - table.test))
    assert "0.0012" in (tmp_path / "second" / "table1.md").read_text()

    (tmp_path / "error.py").write_text(MEASURES.replace("!= graphs.y", "!= graphs.z"))
    assert "The measure error failed on erm" in smoke(tmp_path / "second", *options).err
    (tmp_path / "error.py").write_text(MEASURES.replace('"error"', '"seed"'))
    assert "has the name of a built-in column" in smoke(tmp_path / "second", *options).err


@pytest.mark.parametrize("task", [Classification(5), Classification(2, "roc-auc"), MultiLabel(3), Regression(2)])
def test_compact_predictions_keep_the_score(task):
    values = task.predictions(0.01 * torch.randn(500, task.outputs))
    is_classes = isinstance(task, Classification)
    y = torch.randint(task.outputs, (500,)) if is_classes else torch.randint(2, values.shape).float()
    restored = unpacked(packed(values, task), task)
    assert task.score(restored, y) == task.score(values, y)
    torch.testing.assert_close(restored, values, atol=0.01, rtol=0)


def test_the_worst_group_is_among_those_that_are_large_enough():
    y, place = torch.tensor([0] * 8 + [1] * 5), torch.tensor([0] * 4 + [1] * 8 + [0])
    said = torch.tensor([0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 0, 0])
    graphs = awkward_graphs(0, 13).with_fields(y=y, place=place)
    scores = [
        worst_group(torch.eye(2)[said], graphs, Classification(2), Groups(lambda each: each.fields["place"], least))
        for least in (1, 4, 5)
    ]
    assert scores == [0, 25, None]
    measured, errors = graphs.with_fields(y=torch.zeros(13, 1)), 3.0 * place.unsqueeze(1)
    assert worst_group(errors, measured, Regression(1), Groups(lambda each: each.fields["place"], 2)) == 3


def test_a_table_shows_the_worst_group(tmp_path):
    options = ["--methods", "erm", "--seeds", 1, "--set", "max_eval=300", "--measures", "test", "worst_group"]
    assert "Score on the worst group of test graphs" in smoke(tmp_path, *options).out
    table = pd.read_csv(tmp_path / "table1.csv")
    assert table.worst_group[0] < table.test[0]


def test_chance():
    assert Classification(2).chance(torch.arange(100) % 2) == pytest.approx((35, 65))
    assert Classification(2).chance((torch.arange(100) < 10).long()) == pytest.approx((35, 99))
    assert Classification(2, "roc-auc").chance(torch.arange(200) % 2) == pytest.approx((37.7, 62.3), abs=0.1)
    assert Regression(1).chance(torch.tensor([[-2.0], [2.0]] * 100)) == pytest.approx((1.7, 2.3))


def test_a_cell_below_chance_is_flagged_and_left_out(tmp_path, scratch_registry):
    (tmp_path / "reversed.py").write_text(REVERSED)
    (tmp_path / "sizes.toml").write_text('["sumotif-0.9".reversed]\nwidth = 16\n')
    options = ["--methods", "erm", "reversed", "--plugin", tmp_path / "reversed.py", "--seeds", 1, "--select", "last"]
    options += ["--settings", tmp_path / "sizes.toml", "--set", "max_train=600", "lr=0.01", "pooling=max"]
    text = smoke(tmp_path / "out", *options, datasets=["spmotif-0.9", "sumotif-0.9"]).out
    erm, (_, flagged, other, average) = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()[6:8]
    )
    assert "§" not in "".join(erm) + other
    assert flagged.endswith("§")
    assert average == f"{other.strip('*<u>/')} §"
    assert list(pd.read_csv(tmp_path / "out" / "table1.csv").below_chance) == [False, False, True, False]


def test_the_paired_test_sees_a_steady_lead_that_welchs_misses():
    first = {1: 50.0, 2: 70, 3: 60, 4: 80}
    second = {4: 78.1, 3: 57.9, 2: 68, 1: 48, 9: 0}
    assert paired(first, second) < 0.001
    assert welch(first, second) > 0.3
    assert pd.isna(paired(first, first))


def test_rows_whose_records_lack_a_measure_stay_in_sight(tmp_path):
    shutil.copytree(ROOT / "tests" / "support" / "format1" / "run", tmp_path / "old")
    options = ["--methods", "erm", "irm", "--seeds", 1, "--set", "width=8", "depth=2", "--reuse", tmp_path / "old"]
    text = smoke(tmp_path / "out", *options, "--measures", "train").out
    assert re.search(r"\| ERM +\| +– \|", text)
    assert "Some records lack this measure, as exported ones of format 1 do: those of ERM." in text


def test_a_column_whose_records_lack_a_measure_is_named(tmp_path):
    shutil.copytree(ROOT / "tests" / "support" / "format1" / "run", tmp_path / "old")
    options = ["--methods", "erm", "--seeds", 1, "--set", "width=8", "depth=2", "--reuse", tmp_path / "old"]
    text = smoke(tmp_path / "out", *options, "--measures", "train", datasets=["sumotif-0.6", "sumotif-0.9"]).out
    assert "No record has this measure on sumotif-0.6, which the table therefore leaves out." in text


def test_a_measure_that_no_run_has_is_named_and_replaces_no_table(tmp_path):
    rows = ["--methods", "erm", "--seeds", 1]
    assert "has the measure pr_auc" in smoke(tmp_path, *rows, "--measures", "test", "pr_auc").err
    before = (tmp_path / "table1.md").read_text()
    assert smoke(tmp_path, *rows, "--measures", "pr_auc").code == 2
    assert (tmp_path / "table1.md").read_text() == before


@pytest.mark.parametrize("classes", [2, 3])
def test_packed_predictions_keep_every_class_of_a_balanced_task(classes):
    task, values = Balanced.weighted_for(torch.arange(classes), classes), torch.randn(5, classes).softmax(1)
    torch.testing.assert_close(unpacked(packed(values, task), task), values)

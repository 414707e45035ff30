import json

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from helpers import run
from sugarbench.benchmark.api import load_model
from sugarbench.benchmark.planning.plan import Choices, make_plan
from sugarbench.benchmark.planning.table import find_tables
from sugarbench.benchmark.report.figures.plotting import grouped_bars, panels
from sugarbench.datasets import load_dataset


def figure(number, out, *more):
    return run("--figure", number, "--profile", "smoke", "--seeds", 1, "--device", "cpu", "--out", out, *more)


@pytest.mark.parametrize(("number", "runs", "jobs"), [(3, 8, 4), (4, 8, 4), (6, 26, 12)])
def test_a_figure_is_drawn_from_its_records(tmp_path, number, runs, jobs):
    assert figure(number, tmp_path, "--datasets", "spmotif-0.9").code == 0
    results = pd.read_csv(tmp_path / f"figure{number}.csv")
    assert (len(results), results.key.nunique()) == (runs, jobs)
    assert (tmp_path / f"figure{number}.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / f"figure{number}.pdf").read_bytes().startswith(b"%PDF")
    assert "Profile: smoke" in (tmp_path / f"figure{number}-caption.txt").read_text()


@pytest.mark.parametrize(("number", "legend"), [("3-paper", "plain vote"), (6, "SuGAr (ENS)")])
def test_a_figure_has_a_chance_line_and_no_caption(tmp_path, monkeypatch, number, legend):
    drawn = []
    monkeypatch.setattr(
        Figure, "savefig", lambda self, file, **_: drawn.append(self) or Image.new("RGB", (1, 1)).save(file, "PNG")
    )
    run("--figure", number, "--reuse", "shipped", "--report-only", "--out", tmp_path)
    texts = [text.get_text() for text in drawn[0].findobj(Text)]
    assert {legend, "Chance"} <= set(texts)
    assert max(map(len, texts)) < 60
    axes = drawn[0].axes[0]
    assert [line.get_ydata()[0] for line in axes.lines if line.get_label() == "Chance"] == [pytest.approx(100 / 3)]
    assert 20 < axes.get_ylim()[0] < 100 / 3


def test_a_legend_that_is_wider_than_the_panels_is_not_cut_off(tmp_path):
    run("--figure", "3-paper", "--reuse", "shipped", "--report-only", "--out", tmp_path)
    pixels = np.asarray(Image.open(tmp_path / "figure3-paper.png").convert("L"))
    assert (pixels[:, [0, -1]] == 255).all()


@pytest.mark.parametrize("names", [("figure3", "figure4"), ("figure3-paper", "figure4-paper")])
def test_figures_3_and_4_read_the_same_pools(names):
    third, fourth = ({run.job.key for run in make_plan(find_tables(name)[0], Choices()).runs} for name in names)
    assert third == fourth


def test_groups_without_runs_keep_their_room():
    _, ((axes,),) = panels(1, 1)
    grouped_bars(axes, pd.DataFrame({"group": ["b"], "series": "s", "value": 1.0}), ["a", "b", "c"], ["s"])
    assert axes.get_xlim() == pytest.approx((-0.6, 2.6))


def test_bars_show_the_mean_and_deviation():
    runs = pd.DataFrame({"group": [*"bbba"], "series": "s", "value": [1.0, 2, 3, 7]})
    axes = panels(1, 1)[1][0, 0]
    grouped_bars(axes, runs, ["a", "b"], ["s"])
    assert [bar.get_height() for bar in axes.patches] == [7, 2]
    assert axes.collections[0].get_segments()[1].tolist() == [[1, 1], [1, 3]]


def test_figure_5_follows_its_rule_and_is_redrawn_without_weights(tmp_path):
    first, shared, second = tmp_path / "first", tmp_path / "shared", tmp_path / "second"
    assert figure(5, first).code == 0
    test = load_dataset("sumotif-0.9").capped(96, 48).test
    for label, graph in enumerate(json.loads((first / "figure5.json").read_text())["graphs"]):
        assert graph["nodes"] == min(g.num_nodes for g in test if g.y == label and g.base == (label + 1) % 3)
        weights = load_model("sugar-ens", first).edge_weights([test[graph["number"]]])[:, 0]
        assert torch.equal(torch.tensor(graph["rows"][1]["weights"]), weights)

    run("export", shared, "--out", first)
    assert figure(5, second, "--reuse", shared, "--report-only").code == 0
    assert (second / "figure5.png").exists() and not list(second.rglob("*.pt"))
    (shared / "figure5.json").unlink()
    assert "2 of 2 jobs to train" in figure(5, tmp_path / "third", "--reuse", shared).err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("7", "3, 3-paper, 4, 4-paper, 5, 6"),
        ("5 --methods erm", "no edge weights"),
        ("5 --seeds 2", "one seed"),
        ("3 --table 1", "not allowed"),
    ],
)
def test_bad_input(tmp_path, arguments, words):
    number, *more = arguments.split()
    finished = figure(number, tmp_path, *more)
    assert finished.code == 2, finished.err
    assert words in finished.err, finished.err

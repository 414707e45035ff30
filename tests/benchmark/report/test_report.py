import shutil
import subprocess

import pandas as pd
import pytest
import torch
from scipy.stats import ttest_ind

from helpers import run
from sugarbench.benchmark.planning.plan import Choices, make_plan
from sugarbench.benchmark.planning.table import Row, find_tables
from sugarbench.benchmark.records.record import Record
from sugarbench.benchmark.records.store import SHIPPED, Store
from sugarbench.benchmark.report.files import write_report
from sugarbench.benchmark.report.results import collect
from sugarbench.benchmark.report.tables.standings import Gap, holm
from sugarbench.benchmark.scoring.subgraphs import TrueSubgraphs
from sugarbench.datasets import GraphSet

COLUMNS = ["spmotif-0.9", "sumotif-0.9"]
HOSTILE = r"=1+1 | *a* _b_ <i> & 100% #1 $x^2$ \input{/etc/passwd} ~ α 中 [c]"


def report(folder, scores, seeds=(1, 2, 3), table=None):
    """Write made-up records, scores[method][column][seed], and return the report's files by name."""
    plan = make_plan(table or find_tables("1")[0], Choices("paper", list(scores), COLUMNS, seeds))
    store = Store(folder)
    for each in plan.runs:
        own = scores[each.row_spec.name][COLUMNS.index(each.column)]
        if each.job.seed <= len(own):
            result = {"val": 1.0, "test": own[each.job.seed - 1], "inference_seconds": 0.5}
            facts = {"metric": "accuracy", "higher_is_better": True, "data_hash": "0", "seconds": 2.0, "members": [{}]}
            store.write(
                each.job, Record(format=1, key=each.job.key, **each.job.identity, **facts, readouts={"model": result})
            )
    return {path.name: path.read_text() for path in write_report(plan, collect(plan, store), folder)}


def cells(markdown):
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines() if line.startswith("|")]
    return {line[0]: line[1:] for line in reversed(lines)}


FULL = {"ciga": [[80, 81, 82], [50, 60, 70]], "erm": [[10, 20, 30], [61, 62, 63]], "irm": [[40, 40, 43], [1, 2, 3]]}


def test_means_deviations_averages_and_ranks(tmp_path):
    files = report(tmp_path, FULL)
    table = cells(files["table1.md"])
    assert table["Method"] == ["SPMotif-0.9", "SUMotif-0.9", "Avg"]
    assert table["ERM"] == ["20.00 ± 10.00", "**62.00 ± 1.00**", "<u>41.00</u>"]
    assert table["CIGA"] == ["**81.00 ± 1.00**", "<u>60.00 ± 10.00</u>", "**70.50**"]
    assert files["table1.md"].index("| ERM") < files["table1.md"].index("| IRM") < files["table1.md"].index("| CIGA")
    assert all(words in files["table1.md"] for words in ("3 seeds", "Profile: paper", "by validation", "8 trials"))
    assert all(words in files["table1.tex"] for words in (r"\toprule", r"\textbf{70.50}", r"\underline{41.00}"))
    assert cells(files["table1-vs-paper.md"])["ERM"][0] == "20.00 / 36.89 (-16.89)"


def test_one_seed_prints_no_deviation(tmp_path):
    assert "±" not in report(tmp_path, FULL, seeds=[1])["table1.md"]


def test_short_cells_show_and_no_average_hides_them(tmp_path):
    files = report(tmp_path, FULL | {"erm": [[10, 20], [1, 1, 1]], "irm": [[], [5]], "vrex": [[], []]})
    table = cells(files["table1.md"].replace("<u>", "").replace("</u>", ""))
    assert table["ERM"] == ["15.00 ± 7.07 (n=2)", "1.00 ± 0.00", "8.00 †"]
    assert table["IRM"] == ["–", "5.00 (n=1)", "–"]
    assert table["V-REx"] == ["–"] * 3
    assert "†" in cells(files["table1-vs-paper.md"])["ERM"][2]


def test_differences_are_tested_and_corrected(tmp_path):
    table = cells(report(tmp_path, FULL)["table1-uncertainty.md"])
    larger = ttest_ind([10, 20, 30], [80, 81, 82], equal_var=False).pvalue
    assert table["ERM"][:2] == [f"**-61.00 (p = {larger:.2g})**", "best"]
    assert table["CIGA"][1].startswith("-2.00 (p = 0.7")
    assert holm(pd.Series([0.04, 0.01, None, 0.03])).dropna().tolist() == pytest.approx([0.06, 0.03, 0.06])


@pytest.mark.parametrize(("p", "words"), [(0.0494, "p = 0.049"), (0.0498, "p < 0.05"), (0.0502, "p = 0.05")])
def test_a_rounded_p_stays_on_its_side_of_the_level(p, words):
    assert Gap(1.0, p).p_in_words == words


def hostile_report(folder):
    table = find_tables("1")[0].model_copy(update={"title": HOSTILE, "rows": [Row(method="erm", label=HOSTILE)]})
    return report(folder, FULL, table=table)


def test_a_users_text_stays_text(tmp_path):
    files = hostile_report(tmp_path)
    assert r"\| \*a\* \_b\_ \<i\>" in files["table1.md"]
    assert r"\input{" not in files["table1.tex"]
    assert pd.read_csv(tmp_path / "table1.csv").label[0] == f"'{HOSTILE}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
@pytest.mark.parametrize("name", ["table1", "table1-vs-paper"])
def test_latex_compiles(tmp_path, name):
    hostile_report(tmp_path)
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name], cwd=tmp_path, check=True)
    assert (tmp_path / f"{name}.pdf").exists()


PAPER = r"""\documentclass[twocolumn]{article}
\usepackage{amssymb,booktabs,graphicx}
\begin{document}
%s
See \ref{tab:table1}, \ref{tab:table1-vs-paper}, \ref{tab:table1-uncertainty-cost} and \ref{tab:t}.
\typeout{The paper goes on.}
\end{document}
"""


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
def test_latex_goes_into_a_two_column_paper(tmp_path):
    hostile_report(tmp_path)
    (tmp_path / "t.toml").write_text("rows = [{ method = 'erm', label = '$\\alpha_1$ & co', maths = true }]")
    files = report(tmp_path, FULL, table=find_tables(str(tmp_path / "t.toml"))[0])
    assert r"$\alpha_1$ \& co" in files["t.tex"]
    assert "α_1 & co" in files["t.csv"]
    inputs = [tmp_path / name for name in ("table1", "table1-vs-paper", "table1-uncertainty", "t")]
    inputs += [SHIPPED / "tables" / name for name in ("table2", "controls")]
    (tmp_path / "paper.tex").write_text(PAPER % "\n".join(rf"\input{{{path}}}" for path in inputs))
    for _ in range(2):
        subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper"], cwd=tmp_path, check=True)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert "The paper goes on." in log
    for complaint in ("undefined", "multiply", "Overfull", "too large"):
        assert complaint not in log


def test_a_latex_caption_is_short_and_its_marks_are_explained(tmp_path):
    tex = report(tmp_path, FULL)["table1.tex"]
    caption = next(line for line in tex.splitlines() if line.startswith(r"\caption"))
    assert caption.count(". ") + 1 == 3
    assert "Profile: paper" in tex.partition(r"\footnotesize")[2]
    lines = {line.split()[0]: line.split("&")[1:] for line in tex.splitlines() if "&" in line}
    assert [r"\downarrow" in cell for cell in lines["ERM"][:2]] == [True, False]
    assert r"\downarrow" not in "".join(lines["CIGA"])
    assert "is behind the best of its column" in tex


def test_maths_must_be_whole(tmp_path):
    (tmp_path / "t.toml").write_text("rows = [{ method = 'erm', label = '$x', maths = true }]")
    assert "every $ has its partner" in run("--table", tmp_path / "t.toml").err


def test_one_column_has_no_average(tmp_path):
    run("--table", 1, "--datasets", "spmotif-0.9", "--reuse", "shipped", "--report-only", "--out", tmp_path)
    for name in ("table1.md", "table1.tex", "table1-vs-paper.md", "table1-uncertainty.md"):
        assert "Avg" not in (tmp_path / name).read_text()


def test_compare_needs_only_the_folder_and_writes_its_result(tmp_path):
    options = ["--table", 2, "--profile", "cpu", "--datasets", "ec50-size", "--reuse", "shipped", "--out", tmp_path]
    run(*options, "--report-only")
    short = run("compare", "CIGA", "--out", tmp_path)
    assert short.code == 0
    assert (tmp_path / "table2-compare-ciga.md").read_text() in short.out
    assert "paired: p =" in (tmp_path / "table2-compare-ciga.tex").read_text()
    assert run("compare", "ciga", *options).out == short.out
    assert run("compare", "gala", "--out", tmp_path).code == 2

    run(*options, "--report-only")
    assert (tmp_path / "table2-compare-ciga.md").exists()
    run(*options, "--report-only", "--seeds", 1, 2)
    assert not list(tmp_path.glob("*-compare-*"))
    assert len(list(tmp_path.glob("earlier/*/*-compare-*"))) == 2


def test_subgraph_measures():
    motif = torch.tensor([1, 1, 2, 2, 0, 0, 0, 0])
    path = {"x": torch.zeros(9, 1), "edge_index": torch.stack([torch.arange(8), torch.arange(1, 9)])}
    truth = TrueSubgraphs(GraphSet.from_graphs([path | {"edge_gt": motif > 0, "edge_motif": motif}]), ratio=0.5)
    perfect, partial = -torch.arange(8.0), torch.tensor([8.0, 7, 6, 1, 5, 2, 3, 4])
    assert truth.measure(perfect) == {"edge_auc": 100, "edge_precision": 100, "both_motifs": 100, "one_motif": 0}
    assert truth.measure(partial) == {"edge_auc": 75, "edge_precision": 75, "both_motifs": 0, "one_motif": 100}
    assert truth.overlap([perfect, partial]) == pytest.approx({"overlap": 60, "true_overlap": 75})


def test_compare_says_ahead_or_behind_only_beyond_noise(tmp_path):
    report(tmp_path, FULL)
    options = ["--table", 1, "--methods", "ciga", "irm", "--datasets", *COLUMNS, "--seeds", 1, 2, 3, "--out", tmp_path]
    table = cells(run("compare", "erm", *options).out)
    assert [cell.partition(" (")[0] for cell in table["CIGA"][:2]] == ["**behind -61.00", "+2.00"]
    assert table["IRM"][1].startswith("**ahead +60.00")


def test_compare_with_only_data_sets_is_of_the_table_that_they_train(tmp_path):
    options = ["--datasets", "spmotif-0.9", "--methods", "erm", "irm", "--profile", "smoke", "--out", tmp_path]
    assert run(*options).code == 0
    assert "Wrote comparison-compare-erm.md" in run("compare", "erm", *options).out


def test_a_short_cell_is_never_the_best_and_its_jobs_are_named(tmp_path):
    files = report(tmp_path, FULL | {"erm": [[99, 98], [61, 62, 63]]})
    table = cells(files["table1.md"])
    assert table["ERM"][::2] == ["98.50 ± 0.71 (n=2)", "80.25 †"]
    assert table["CIGA"][0] == "**81.00 ± 1.00**"
    assert cells(files["table1-uncertainty.md"])["CIGA"][0] == "best"
    assert "ERM on spmotif-0.9 (seed 3)" in files["table1.md"]


def capped_table(folder):
    (folder / "t.toml").write_text(
        'rows = ["ciga", "irm", {method = "erm", label = "ERM", settings = {max_train = 500, max_eval = 50}}]'
    )
    return find_tables(str(folder / "t.toml"))[0]


def test_a_budget_that_differs_in_some_cells_names_their_row_once(tmp_path):
    (tmp_path / "s.toml").write_text('"spmotif-0.6".erm.epochs = 7\n"spmotif-0.9".erm.epochs = 7')
    options = "--datasets", "spmotif-0.33", "spmotif-0.6", "spmotif-0.9", "--settings", tmp_path / "s.toml"
    run("--table", "1-untuned", *options, "--report-only", "--out", tmp_path)
    caption = (tmp_path / "table1-untuned.md").read_text()
    assert "40 epochs, but 7 epochs for" in caption
    assert " ERM on SPMotif-0.6, SPMotif-0.9" in caption


def test_an_added_row_has_a_heading_only_under_another(tmp_path):
    def rows(*methods):
        return list(cells(report(tmp_path, dict.fromkeys(methods, FULL["erm"]))["table1.md"]))

    assert "*Added rows*" in rows("gala", "mixup")
    assert "*Added rows*" not in rows("erm", "mixup")


def test_one_rows_caps_are_not_given_as_everyones(tmp_path):
    text = report(tmp_path, FULL, table=capped_table(tmp_path))["t.md"]
    assert "all training graphs, but at most 500 training graphs for ERM;" in text
    assert cells(text)["ERM"][1] == "62.00 ± 1.00 ‡"
    assert cells(text)["CIGA"][1] == "**60.00 ± 10.00**"


def test_rows_with_different_test_graphs_are_not_tested(tmp_path):
    report(tmp_path, FULL, table=capped_table(tmp_path))
    options = ["--table", tmp_path / "t.toml", "--datasets", *COLUMNS, "--seeds", 1, 2, 3, "--profile", "paper"]
    table = cells(run("compare", "ciga", *options, "--out", tmp_path).out)
    assert table["ERM"] == ["other test graphs"] * 3
    assert table["IRM"][0].startswith("**ahead")


def test_the_caption_says_whose_environments_are_coin_flips(tmp_path):
    text = report(tmp_path, FULL | {"eiil": FULL["irm"], "vrex": FULL["irm"]})["table1.md"]
    assert "random coin flips, not the true ones, for IRM, V-REx." in text

"""The README and the manual: their commands run, their links lead somewhere, and their numbers are current."""

import re
import runpy
import shlex
import zipfile
from pathlib import Path

import pytest
from rdkit import Chem

from helpers import ROOT, run
from molecules import molecules, sheet
from sugarbench.benchmark.execution.scheduler import Scheduler

MANUAL = runpy.run_path(str(ROOT / "results" / "rebuild_manual.py"))
PAGES = MANUAL["pages"]()
SMALL = ["--profile", "smoke", "--seeds", 1, "--device", "cpu"]
STOPS_ON_PURPOSE = 'data describe herg.zip --label-column "Standard Value" --threshold 10000 --active below'


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    found = (re.search(r"(?:^sugarbench|python run_all\.py) (.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


@pytest.fixture
def readers_folder(tmp_path, monkeypatch, scratch_registry):
    """With the files that the pages speak of."""
    monkeypatch.chdir(tmp_path)
    mine, hinted, brier, _ = blocks(ROOT / "docs" / "researchers.md", "python")
    decoupled = blocks(ROOT / "README.md", "python")[0]
    for name, code in {"mine": mine, "hinted": hinted, "brier": brier, "decoupled": decoupled}.items():
        Path(f"{name}.py").write_text(code, encoding="utf-8")
    sheet(Path("my.csv"))
    Path("new.csv").write_text("smiles\nClc1ccccc1\n")
    Chem.MolToMolFile(Chem.MolFromSmiles("Clc1ccccc1"), "new.sdf")
    rows = ["Smiles;Standard Type;Standard Relation;Standard Value;Standard Units", "CCO;Inhibition;'=';3;%"]
    rows += [f"{smiles};IC50;'=';50;nM" if y else f"{smiles};IC50;'>';10000;nM" for smiles, y in molecules()]
    with zipfile.ZipFile("herg.zip", "w") as archive:
        archive.writestr("DOWNLOAD.csv", "\n".join(rows))


def affordable(command):
    """The command at the smallest budget. What needs a download, a GPU or a cluster is planned, but not trained."""
    if command[:2] == ["--table", "2"]:
        return [*command, *SMALL, "--report-only"]
    if command[:2] == ["data", "prepare"]:
        return ["data", "describe", *command[2:]]
    if command[0] == "speed":
        return [*command, "--help"]  # a slow test runs the benchmark
    return [*command, *SMALL] if command[0].startswith("--") or command[0] == "compare" else command


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(page, readers_folder, monkeypatch):
    """In the order of the page. Of each table only the first job and the last are trained."""
    train = Scheduler.run
    monkeypatch.setattr(Scheduler, "run", lambda self, jobs: train(self, jobs[:1] + jobs[1:][-1:]))
    for command in commands(page):
        finished = run(*affordable(command))
        if command == shlex.split(STOPS_ON_PURPOSE):
            assert "--where 'Standard Type=IC50'" in finished.err
        else:
            lacks_runs = finished.code == 1 and "have no record" in finished.err and "Failed" not in finished.err
            assert finished.code == 0 or lacks_runs, (command, finished.out, finished.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_numbers_are_current(page):
    """If not, run results/rebuild."""
    text = page.read_text(encoding="utf-8")
    assert MANUAL["rebuilt"](text) == text


@pytest.mark.parametrize(
    "page", [*PAGES, *ROOT.glob("C*.md"), ROOT / "results" / "README.md"], ids=lambda page: page.name
)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

"""Records of another copy of a data set than the download."""

import shutil

import pandas as pd

import published
from helpers import run, smoke
from sugarbench.benchmark.planning import job
from sugarbench.datasets import find_source
from sugarbench.datasets.molecules.drugood import CHEMBL_30


def test_the_default_is_the_official_release_and_the_shipped_records_say_that_they_are_not(tmp_path):
    for name in ("ec50-size", "ic50-assay"):
        source = find_source(name, tmp_path)
        assert (source.checksums["json"], source.provenance.status) == (CHEMBL_30[name], "the paper's")
    options = "--profile", "cpu", "--datasets", "ec50-size", "--methods", "erm", "--reuse", "shipped", "--report-only"
    finished = run("--table", 2, *options, "--out", tmp_path)
    assert finished.code == 0, finished.err
    assert "another copy than the default download is used for ec50-size" in finished.out + finished.err
    assert "curated from ChEMBL 29" in finished.out


def test_a_copy_that_cannot_be_fetched_is_shown_but_never_joined_by_the_download(tmp_path, monkeypatch):
    def table(out, *more):
        options = "--data-dir", tmp_path / "data", "--seeds", 1, "--set", "width=8"
        return smoke(tmp_path / out, *options, *more, datasets=["ogbg-molclintox"])

    monkeypatch.setenv("SUGARBENCH_CACHE", str(tmp_path / "their cache"))
    published.clintox(tmp_path / "data")
    assert table("theirs", "--methods", "erm").code == 0
    shutil.rmtree(tmp_path / "data")
    monkeypatch.setenv("SUGARBENCH_CACHE", str(tmp_path / "our cache"))
    job._load.cache_clear()

    assert table("ours", "--methods", "erm", "--reuse", tmp_path / "theirs").code == 0
    assert (
        pd.read_csv(tmp_path / "ours" / "table1.csv").test[0] == pd.read_csv(tmp_path / "theirs" / "table1.csv").test[0]
    )
    refused = table("third", "--methods", "irm", "--reuse", tmp_path / "theirs")
    assert refused.code == 2
    assert "another copy of clintox.zip" in refused.err

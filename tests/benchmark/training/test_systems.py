"""The tables of OOD-GNN, GRACES, GIL, IDGCL and DIDA, and the tasks that they bring."""

import numpy as np
import pandas as pd
import pytest
import torch

import published
from helpers import run, setup_for, smoke, train
from sugarbench.baselines.core import registry
from sugarbench.benchmark.records.store import all_records
from sugarbench.benchmark.training.procedures.svm import cross_validate
from sugarbench.datasets import InputError, load_dataset

NEED_CLASSES = {"cal", "disc", "gala", "leci"}  # and LECI environments


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    published.clintox(folder), published.esol(folder), published.tu_folder(folder, "MUTAG")
    torch.save(published.dynamic_graph(16), folder / "collab")
    return folder


def table(out, data_dir, name, datasets, *more):
    finished = smoke(out, "--data-dir", data_dir, "--seeds", 1, *more, table=name, datasets=datasets)
    assert finished.code == 0, finished.err
    return pd.read_csv(out / f"{name}.csv"), *((out / f"{name}{end}.md").read_text() for end in ("", "-vs-paper"))


@pytest.mark.parametrize("dataset", ["ogbg-molclintox", "ogbg-molesol"])
@pytest.mark.parametrize("name", [entry.name for entry in registry.entries("method")])
def test_a_method_learns_any_task_or_declines_it(data_dir, name, dataset):
    data = load_dataset(dataset, data_dir).capped(32, 0)
    if name in NEED_CLASSES:
        with pytest.raises(InputError, match=r"one class per graph|true environments"):
            setup_for(name, data)
    else:
        curve = train(setup_for(name, data)).members[0]["curve"]
        assert np.isfinite(curve).all()


def test_an_error_is_ranked_lowest_first_and_never_averaged_with_an_accuracy(tmp_path, data_dir):
    options = "--set", "width=16", "batch_size=8", "--add", "erm+ens-hard"
    results, text, beside = table(tmp_path, data_dir, "oodgnn", ["ogbg-molclintox", "ogbg-molesol"], *options)
    errors = results[results.dataset == "ogbg-molesol"]
    assert set(errors.metric) == {"rmse"} and set(results.metric) == {"rmse", "roc-auc"}
    assert f"**{errors.test.min():.2f}**" in text and "Avg" not in text + beside
    assert "Not run: MNIST-75sp, TOX21, SIDER, TOXCAST, HIV." in text
    assert " / 0.88 (" in beside and "– / 79.50" in beside
    for _, record in all_records(tmp_path):
        best = min if record.metric == "rmse" else max
        assert all(member["val"] == best(member["curve"]) for member in record.members)

    for dataset, columns in (("esol", ["solubility", "predicted_solubility"]), ("clintox", ["approved", "p_approved"])):
        name, to = f"ogbg-mol{dataset}", tmp_path / "new.csv"
        where = "--out", tmp_path, "--data-dir", data_dir, "--to", to
        assert run("predict", name, "--dataset", name, "--method", "erm+ens", *where).code == 0
        assert pd.read_csv(to)[[*columns, "disagreement"]].notna().all(axis=None)
        assert run("data", "describe", name, "--data-dir", data_dir).code == 0


def test_graces_records_and_plots_its_operations(tmp_path, data_dir):
    table(tmp_path, data_dir, "graces", ["spurious-motif-0.9"], "--methods", "graces", "--set", "width=16")
    traits = pd.DataFrame(all_records(tmp_path)[0][1].traits_by_base)
    assert list(traits.index) == ["tree", "ladder", "wheel"] and "Layer 2: GAT" in traits
    assert traits.sum(axis=1).tolist() == pytest.approx([2, 2, 2])
    assert (tmp_path / "graces-by-base.png").stat().st_size > 10_000


def test_gil_has_a_second_test_bias(tmp_path, data_dir):
    results, _, beside = table(tmp_path, data_dir, "gil", ["spurious-motif-0.9"], "--methods", "erm")
    assert f"{results.adverse_test[0]:.2f} / 19.60" in beside and f"{results.test[0]:.2f} / 37.44" in beside


def test_idgcl_is_scored_by_an_svm(tmp_path, data_dir, monkeypatch):
    monkeypatch.setattr("sugarbench.benchmark.training.procedures.svm.PENALTIES", [10.0])
    results, text, beside = table(tmp_path, data_dir, "idgcl", ["tu-mutag-svm", "factors"], "--set", "pooling=mean")
    assert results.key.nunique() == 8 and "DGCL" in set(results.label)
    assert (results.test[results.dataset == "tu-mutag-svm"] > 90).all()  # the node labels give the class away
    assert "10-fold SVM" in text and "micro-F1 (%) on Factors" in text and "/ 92.50" in beside
    _, svm_only, _ = table(tmp_path, data_dir, "idgcl", ["tu-mutag-svm"], "--set", "pooling=mean")
    assert "best epoch" in text and "best epoch" not in svm_only and "no epoch selected" in svm_only
    refused = run("predict", "factors", "--method", "idgcl", "--dataset", "tu-mutag-svm", "--out", tmp_path)
    assert refused.code == 2
    assert "svm procedure" in refused.err


def test_the_svm_is_not_scored_on_what_it_was_fitted_to():
    rng = np.random.default_rng(0)
    assert cross_validate(rng.normal(size=(60, 20)), np.arange(60) % 2, seed=0)["test"] < 70


def test_dida(tmp_path, data_dir):
    results, text, beside = table(tmp_path, data_dir, "dida", ["dynamic-collab", "dynamic-collab-0.4"])
    assert len(results) == results.key.nunique() == 12 and results[["test", "iid_test"]].notna().all(axis=None)
    assert "Yelp, COLLAB-0.6, COLLAB-0.8." in text and "/ 81.87 (" in beside and "/ 91.97 (" in beside
    options = "--table", "dida", "--datasets", "dynamic-collab", "--methods", "dida", "--data-dir", data_dir
    assert "Measured on this machine" in run(*options, "--dry-run", "--out", tmp_path).out


@pytest.mark.parametrize(
    ("method", "dataset", "words"),
    [
        ("dida", "spmotif-0.9", "--table dida"),
        ("erm", "dynamic-communities-0.4", "dynamic-irm"),
        ("erm", "tu-mutag-svm", "Use idgcl"),
        ("idgcl+ens", "tu-mutag-svm", "one model"),
        ("erm", "tu-mutagen", "Did you mean 'tu-mutag'"),
        ("gala", "factors", "one class per graph"),
    ],
)
def test_a_method_that_does_not_fit_the_data_is_refused(tmp_path, method, dataset, words):
    finished = smoke(tmp_path, "--methods", method, datasets=[dataset])
    assert finished.code == 2, finished.err
    assert words in finished.err, finished.err

"""The TU, OGB, MNIST-75sp and dynamic sets by name, on small imitations of their files."""

import gzip
import shutil
from pathlib import Path

import pytest
import torch

import published
from sugarbench.benchmark.training.procedures.links import Timeline
from sugarbench.datasets import InputError, find_source, load_dataset, tu
from sugarbench.datasets.core.tasks import roc_auc
from sugarbench.datasets.dynamic.series import Series, non_links
from sugarbench.datasets.dynamic.synthetic import communities, leak_schedule, with_leak


def test_a_size_split_of_a_set_without_node_labels(tmp_path):
    published.tu_folder(tmp_path, "COLLAB", node_labels=False)
    data = load_dataset("tu-collab-11", tmp_path)
    assert [len(split) for split in data.splits.values()] == [36, 4, 20]
    assert data.train.node_counts.max() == 11 < data.test.node_counts.min()
    assert data.test[0].x.argmax(1).tolist() == [1, *[2] * 10, 1]
    with pytest.raises(InputError, match="60 of the 60 graphs have at most 35 nodes"):
        load_dataset("tu-collab-35", tmp_path)


def test_packing_and_line_endings_change_nothing_but_an_edit_does(tmp_path):
    folder = published.tu_folder(tmp_path / "plain", "MUTAG")
    source = find_source("tu-mutag-svm", folder.parent)
    assert (source.provenance.status, source.load().problem.node_features) == ("unverified", 2)
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    for kind in ("zip", "xztar"):
        shutil.make_archive(tmp_path / kind / "MUTAG", kind, folder.parent, "MUTAG")
        assert find_source("tu-mutag-svm", tmp_path / kind) == source
    assert source.build().content_hash == source.load().content_hash
    (folder / "MUTAG_graph_labels.txt").write_text("1\n" * 60)
    assert find_source("tu-mutag-svm", folder.parent) != source
    (folder / "MUTAG_graph_labels.txt").unlink()
    with pytest.raises(InputError, match=r"one file that ends in _graph_labels\.txt"):
        find_source("tu-mutag", folder.parent)


@pytest.mark.parametrize("save", [str.rstrip, "\ufeff{}\n \n".format])
def test_a_tu_files_ends_change_no_graph(tmp_path, save):
    folder = published.tu_folder(tmp_path, "MUTAG")
    clean = find_source("tu-mutag-svm", tmp_path).build()
    for file in folder.iterdir():
        file.write_text(save(file.read_text()), encoding="utf-8")
    assert find_source("tu-mutag-svm", tmp_path).build().content_hash == clean.content_hash


def test_a_row_outside_the_split_is_refused(tmp_path):
    with gzip.open(published.clintox(tmp_path) / "mapping" / "mol.csv.gz", "at") as file:
        file.write("1,0,CCO,added\n")
    with pytest.raises(InputError, match="leave out 1 of the 161 rows"):
        load_dataset("ogbg-molclintox", tmp_path)


def test_a_download_of_unknown_checksum_keeps_the_key_that_it_had_before(tmp_path, monkeypatch):
    folder = published.tu_folder(tmp_path / "site", "DD")
    archive = shutil.make_archive(tmp_path / "site" / "all", "zip", folder.parent, "DD")
    monkeypatch.setattr("gdown.download", lambda url, target, **_: shutil.copy(archive, target))
    before = find_source("tu-dd-svm", tmp_path / "data")
    assert before.lacks == ("DD.zip",) and len(before.build().train) == 60
    assert find_source("tu-dd-svm", tmp_path / "data") == before
    monkeypatch.setitem(tu.CHECKSUMS, "dd", "pinned since")
    assert find_source("tu-dd-svm", tmp_path / "data") == before
    (folder / "DD_node_labels.txt").unlink()
    shutil.make_archive(tmp_path / "data" / "DD", "zip", folder.parent, "DD")
    assert find_source("tu-dd-svm", tmp_path / "data").provenance.status == "unverified"
    with pytest.raises(InputError, match="has the checksum"):
        find_source("tu-mutag", tmp_path / "data").build()


def test_a_split_by_rank_of_size_is_scored_by_matthews_correlation(tmp_path):
    published.tu_folder(tmp_path, "NCI109")
    data = load_dataset("tu-nci109-size", tmp_path)
    assert [len(split) for split in data.splits.values()] == [29, 3, 8]
    assert (data.train.node_counts.max(), data.test.node_counts.min()) == (9, 15)
    assert data.task.metric == "mcc"
    assert load_dataset("tu-nci109-size", tmp_path).task == data.task


def test_several_labels_with_gaps(tmp_path):
    shutil.make_archive(tmp_path / "data" / "clintox", "zip", published.clintox(tmp_path).parent, "clintox")
    data = load_dataset("ogbg-molclintox", tmp_path / "data")
    assert data.class_names == ("approved", "toxic, in trials")
    assert [len(split) for split in data.splits.values()] == [120, 20, 20]
    assert data.train.y[:4].nan_to_num(-1).tolist() == [[1, 0], [0, -1], [1, -1], [0, 1]]


def test_regression(tmp_path):
    published.esol(tmp_path)
    data = load_dataset("ogbg-molesol", tmp_path)
    assert data.task.metric == "rmse" and data.train.y[:2, 0].tolist() == pytest.approx([-3, 0.1])


@pytest.mark.parametrize(
    ("name", "header", "cells", "words"),
    [
        ("hiv", ["active"], [""], r"hiv: mol\.csv\.gz, row 2, active is ''"),
        ("tox21", ["a", "b"], [0, 1], "2 label columns, not 12"),
        ("clintox", ["a", "b"], [0, 2], "b is '2'"),
        ("clintox", ["a", "b"], [0, 1], "No label has both"),
        ("freesolv", ["expt"], ["inf"], "expt is 'inf'"),
    ],
)
def test_wrong_labels_are_named(tmp_path, name, header, cells, words):
    published.ogb_folder(tmp_path, name, header, lambda n, y: cells)
    with pytest.raises(InputError, match=words):
        load_dataset(f"ogbg-mol{name}", tmp_path)


def test_mnist_has_grey_and_coloured_noise(tmp_path):
    published.mnist(tmp_path, "train", 24)
    published.mnist(tmp_path, "t10k", 20)
    data = load_dataset("mnist-75sp", tmp_path)
    assert [len(split) for split in data.splits.values()] == [22, 2, 20, 20, 20]
    assert data.train.fields["x"].std(0).tolist() == pytest.approx([1] * 5, abs=1e-4)
    clean = data.splits["iid_test"].fields["x"]
    grey, colour = (data.splits[name].fields["x"] - clean for name in ("test", "colour_test"))
    assert (clean[:, :3] == clean[:, :1]).all() and (grey[:, :3] == grey[:, :1]).all()
    assert [grey[:, 0].std(), colour[:, :3].std()] == pytest.approx([0.4, 0.6], abs=0.03)
    assert colour[:, :3].T.corrcoef().triu(1).abs().max() < 0.1 and not (grey + colour)[:, 3:].any()
    raw = load_dataset("mnist-75sp-raw", tmp_path)
    assert raw.train.fields["x"].min() == 0
    assert (raw.test.fields["x"] - raw.splits["iid_test"].fields["x"])[:, :3].std() == pytest.approx(0.4, abs=0.03)


def pairs(links):
    return set(map(tuple, links.T.tolist()))


def test_communities_and_their_leak():
    series = communities()
    first, second = series.links[3:5]
    assert (len(series.links), len(pairs(second)), len(pairs(first) & pairs(second))) == (16, 3000, 1500)
    assert (second[0] % 10 == second[1] % 10).float().mean() == pytest.approx(0.5, abs=0.02)
    assert leak_schedule(0.8, 4, shifted_from=3) == pytest.approx([0.85, 0.827, 0.1], abs=1e-3)

    leaking, scores = with_leak(Series(series.x[:3], series.links[:3]), [0.8, 0.1]), []
    assert leaking.x[0, :, 32:].std() == pytest.approx(series.x[0].std())
    for x, coming in zip(leaking.x[:2, :, 32:], series.links[1:3], strict=True):
        u, v = torch.cat([coming, non_links(coming, 3000, 1000, 0, torch.Generator())], 1)
        scores.append(roc_auc((x[u] * x[v]).sum(1), torch.arange(6000) < 3000))
    assert scores == pytest.approx([90, 55], abs=4)  # 50 + p/2, if the features reveal just the sample


def test_a_published_dynamic_graph(tmp_path):
    torch.save(content := published.dynamic_graph(24), tmp_path / "yelp")
    data = load_dataset("dynamic-yelp", tmp_path)
    assert [(len(split), int(split.y.sum())) for split in data.splits.values()] == [(15, 14), (16, 1), (24, 8), (24, 8)]
    assert pairs(Series.of(data.test).links[-1]) == pairs(content["test"]["edge_index_list"][-1])
    links = Series.of(data.train).links[0]
    low, high = others = non_links(links, 500, 30, data.task.first_side, torch.Generator())
    assert (low.max(), high.min()) == (9, 10) and not pairs(others) & pairs(links)


def test_the_authors_file_is_scored_on_its_stored_pairs_and_its_empty_snapshots_are_skipped(tmp_path):
    content = published.dynamic_graph(24, stored_pairs=True)
    content["test"]["nedges"][20] = torch.empty(2, 0, dtype=torch.long)
    for name in ("edge_index_list", "pedges", "nedges"):
        content["test"][name][3] = content["test"][name][22] = torch.tensor([])
    (tmp_path / "yelp").mkdir()
    torch.save(content, tmp_path / "yelp" / "processed-0")
    data = load_dataset("dynamic-yelp", tmp_path)
    timeline = Timeline(data.test, data.task, "cpu")
    assert [int(scored.time[0]) + 1 for scored in timeline.fixed] == [16, 17, 18, 19, 21, 23]
    last = timeline.fixed[-1]
    assert torch.equal(last.ends[:, last.y[:, 0] == 1], content["test"]["pedges"][23])
    assert torch.equal(last.ends[:, last.y[:, 0] == 0], content["test"]["nedges"][23])
    assert pairs(Series.of(data.test).links[21]) == pairs(content["test"]["edge_index_list"][21])


@pytest.mark.parametrize("name", ["processed2-sythetic2-(0.6, 0.05, 0.1, 0.0)", "collab_06"])
def test_a_ready_made_synthetic_file_is_used_as_it_is(tmp_path, name):
    torch.save(published.dynamic_graph(16), tmp_path / "processed2-0")
    torch.save(
        content := published.dynamic_graph(16, stored_pairs=True) | {"x": torch.randn(16, 30, 6)}, tmp_path / name
    )
    data = load_dataset("dynamic-collab-0.6", tmp_path)
    assert torch.equal(Series.of(data.test).x, content["x"])
    assert list(data.splits) == ["train", "val", "test"]
    assert find_source("dynamic-collab-0.4", tmp_path).provenance.status == "a reconstruction"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"x": None}, "no finite node features"),
        ({"test": {}}, "no list of 24 snapshots at"),
        ({"train": {"edge_index_list": [torch.tensor([[0], [30]])] * 24}}, r"Snapshot 0 of \[.train"),
        ({"train": {"edge_index_list": [torch.tensor([[0], [1]])] * 24}}, "do not all join"),
        ({"note": Path("an object")}, "more than plain tensors"),
    ],
)
def test_a_dynamic_graph_in_another_layout_is_refused(tmp_path, change, words):
    torch.save(published.dynamic_graph(24) | change, tmp_path / "yelp.pt")
    with pytest.raises(InputError, match=words):
        load_dataset("dynamic-yelp", tmp_path)


def test_a_missing_dynamic_graph_is_asked_for(tmp_path):
    with pytest.raises(InputError, match="no file named processed2-0 or collab"):
        load_dataset("dynamic-collab-0.4", tmp_path)

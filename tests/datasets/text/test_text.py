import gzip
import os
import pickle
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from sugarbench.datasets import InputError, load_dataset
from sugarbench.datasets.text import corpora, vectors
from sugarbench.datasets.text.trees import Trees, split_as_dir

LENGTHS = np.tile(np.arange(1, 21), 2)


def write(folder, name, protocol=4):
    """Chains of 1 to 20 words, twice over, in DIG's layout."""
    graph = np.arange(40).repeat(LENGTHS)
    heads = np.flatnonzero(np.diff(graph) == 0)
    (folder := folder / name / "raw").mkdir(parents=True)
    parts = {
        "node_indicator": graph + 1,
        "edge_index": np.stack([heads, heads + 1], 1),
        "graph_labels": np.arange(40) % 3,
    }
    for part, array in parts.items():
        np.savetxt(folder / f"{name}_{part}.txt", array, "%d")
    features = np.arange(len(graph) * 2.0).reshape(-1, 2)
    (folder / f"{name}_node_features.pkl").write_bytes(pickle.dumps(features, protocol))
    return folder


@pytest.mark.parametrize(
    ("name", "train", "val", "test"),
    [("SST5", range(3, 11), range(11, 15), range(17, 21)), ("Twitter", range(11, 21), range(5, 9), range(3, 5))],
)
def test_the_degree_split(tmp_path, name, train, val, test):
    write(tmp_path, f"Graph-{name}")
    data = load_dataset(name, tmp_path)
    assert [split.node_counts.tolist() for split in data.splits.values()] == [[*train] * 2, [*val], [*test] * 2]


@pytest.mark.parametrize("protocol", [2, 3, 5])
def test_a_graph_has_its_own_vectors_and_both_directions(tmp_path, protocol):
    write(tmp_path, "Graph-SST5", protocol)
    graph = load_dataset("sst5", tmp_path).train[0]
    assert graph.x.tolist() == [[6, 7], [8, 9], [10, 11]]
    assert graph.edge_index.tolist() == [[0, 1, 1, 2], [1, 2, 0, 1]]


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (write(tmp_path, "Graph-SST5") / "Graph-SST5_node_features.pkl").write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(InputError, match=r"node_features\.pkl .*mkdir"):
        load_dataset("sst5", tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("part", "damage", "words"),
    [
        ("edge_index.txt", lambda text: text[:40] + b"x" + text[40:], "Line 9 of"),
        ("edge_index.txt", lambda text: b"0 5\n" + text, "Line 1 of"),
        ("edge_index.txt", lambda text: text[:4], "cut short"),
        ("graph_labels.txt", lambda text: text[:20], "10 labels"),
        ("graph_labels.txt", lambda text: b"7" + text[1:], "Line 1 of"),
        ("node_features.pkl", lambda text: text[:200], "not a pickled array"),
    ],
)
def test_bad_files_are_named(tmp_path, part, damage, words):
    path = write(tmp_path, "Graph-SST5") / f"Graph-SST5_{part}"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=words) as raised:
        load_dataset("sst5", tmp_path)
    assert path.name in str(raised.value)


def test_the_corpora(tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for name in ("train", "dev", "test"):
            archive.writestr(f"trees/{name}.txt", "(2 (3 (3 Good) (2 8\xa01)) (1 (1 -LRB-) (2 slow)))\n")
            archive.writestr(f"{name}.raw", "i like $T$ .\r\nblue cheese\r\n-1\r\n")
    assert corpora.read_sst(tmp_path / "both.zip") == [("Good 8 1 -LRB- slow", 2)] * 3
    assert corpora.read_twitter(tmp_path / "both.zip") == [("i like blue cheese .", 0)] * 2


def test_a_word_is_the_mean_of_its_pieces():
    """With a stand-in for BERT, whose pieces are letters and whose vectors are their codes."""

    class Encoding(dict):
        def word_ids(self, row):
            return self.owners[row]

    def tokenizer(sentences, padding=False, **_):
        pieces = [[(None, 1), *((n, ord(c)) for n, word in enumerate(s) for c in word), (None, 2)] for s in sentences]
        pieces = [own + [(None, 0)] * (max(map(len, pieces)) - len(own)) for own in pieces]
        encoding = Encoding(input_ids=torch.tensor([[code for _, code in own] for own in pieces]))
        encoding.owners = [[owner for owner, _ in own] for own in pieces]
        return encoding

    model = torch.nn.Identity()
    model.forward = lambda input_ids: SimpleNamespace(last_hidden_state=input_ids.unsqueeze(2).float())
    found = vectors.embed([["ac", "", "-LRB-"], ["e"]], tokenizer, model)
    assert [own.flatten().tolist() for own in found] == [[98, 0, ord("(")], [101]]


@pytest.mark.parametrize("text", ["", "sentence\tlabel\n\n"])
def test_a_file_of_sst2_without_a_text_is_refused(tmp_path, text):
    (tmp_path / "train.tsv").write_text("sentence\tlabel\n \nfine \t1\n")
    (tmp_path / "dev.tsv").write_text(text)
    with pytest.raises(InputError, match=r"dev\.tsv in .* holds no text"):
        corpora.read_sst2(tmp_path)


def test_sst2_is_read_from_glues_files_and_split_by_length(tmp_path):
    lengths = [2, 3, 4, 5, 8, *[9] * 10]
    (tmp_path / "train.tsv").write_text("sentence\tlabel\r\n" + "".join(f"{'word ' * n}\t{n % 2}\r\n" for n in lengths))
    (tmp_path / "dev.tsv.gz").write_bytes(gzip.compress(b'sentence\tlabel\n" a quote \t1\n'))
    sentences = corpora.read_sst2(tmp_path)
    assert (sentences[1], sentences[-1]) == (("word word word", 1), ('" a quote', 1))

    starts = np.cumsum([0, *lengths])
    arcs = np.array([(start, start + k) for start, n in zip(starts, lengths, strict=False) for k in range(1, n)])
    splits = split_as_dir(Trees(np.array(lengths), arcs, np.zeros(15), None))
    assert {name: ids.tolist() for name, ids in splits.items()} == {
        "train": [*range(6, 15)],
        "val": [5],
        "test": [1, 2],
    }

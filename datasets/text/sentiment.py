"""Graph-SST5, -SST2 and -Twitter: from DIG's files where the user has them, or else rebuilt from the corpora."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.catalogue import register_dataset
from ..core.dataset import Dataset
from ..core.errors import InputError
from ..core.graphs import GraphSet
from ..core.source import UNSHIFTED, UNVERIFIED, Provenance, Source, Validation
from ..core.tasks import Classification
from ..storage.bundles import bundle
from ..storage.files import digest
from ..storage.raw import RawFile, checksum, find_all
from . import corpora, vectors
from .trees import EDGES, LABELS, NODES, TOKENS, Integers, Trees, read_trees, split_as_dir, split_by_degree

FEATURES = "node_features.pkl"
OFFICIAL = "https://drive.google.com/drive/folders/1dt0aGMBvCEUYzaG00TYu1D03GPO7305z"
GITHUB = "https://raw.githubusercontent.com"
REBUILT = Provenance("a substitute", "the same texts and labels, with trees from spaCy and word vectors computed anew")
BETWEEN = Validation(None, "has sentences of a length between those of training and test")
BACKBONE = {"layer": "gcn", "depth": 3, "width": 128, "pooling": "mean"}


@dataclass(frozen=True)
class Corpus:
    """A set of labelled sentences: where it comes from, and how it is split and trained."""

    label: str
    classes: int
    train_on_short: bool
    settings: Mapping[str, Any]
    credit: str
    file: RawFile
    read: Callable[[Path], corpora.Labelled]
    rebuilt: str  # the digest of the checksums of files in DIG's layout that hold what `corpora.parse` makes of it
    split: Callable[[Trees], dict[str, Integers]]
    validation: Validation = BETWEEN


CORPORA = {
    "sst5": Corpus(
        "SST5",
        classes=5,
        train_on_short=True,
        settings={"ratio": 0.5, "classifier_input": "features"},
        credit="film reviews of the Stanford Sentiment Treebank (Socher et al. 2013), labelled by crowd workers",
        file=RawFile(
            "trainDevTestTrees_PTB.zip",
            f"{GITHUB}/Shawn1993/cnn-text-classification-pytorch/555a0d9d2cf74b0322a3366da927cc0d61dda171/"
            "trainDevTestTrees_PTB.zip",
            "5c613a4f673fc74097d523a2c83f38e0cc462984d847b82c7aaf36b01cbbbfcc",
        ),
        read=corpora.read_sst,
        rebuilt="8204dd56a8a6cb18",
        split=partial(split_by_degree, train_on_low=True),
    ),
    "sst2": Corpus(
        "SST2",
        classes=2,
        train_on_short=False,
        settings={"ratio": 0.6, "classifier_input": "embeddings"},
        credit="phrases of the Stanford Sentiment Treebank (Socher et al. 2013), labelled by crowd workers",
        file=bundle(("SST-2", "sst2"), "https://dl.fbaipublicfiles.com/glue/data", corpora.SST2_PARTS, None),
        read=corpora.read_sst2,
        rebuilt="",
        split=split_as_dir,
        validation=UNSHIFTED,
    ),
    "twitter": Corpus(
        "Twitter",
        classes=3,
        train_on_short=False,
        settings={"ratio": 0.6, "classifier_input": "embeddings"},
        credit="tweets collected and labelled by Dong et al. 2014",
        file=RawFile(
            "acl-14-short-data.zip",
            f"{GITHUB}/shenwzh3/RGAT-ABSA/26b9b869e02347c15c4ef96fdf4584034a163c8b/data/twitter/acl-14-short-data.zip",
            "581ef55702cab260c126a16830782935e271a34ce5839f65f106f417177aa69e",
        ),
        read=corpora.read_twitter,
        rebuilt="59319bc8e573334d",
        split=partial(split_by_degree, train_on_low=False),
    ),
}


@register_dataset("sst5", "(sst5)")
@register_dataset("sst2", "(sst2)")
@register_dataset("twitter", "(twitter)")
def sentiment_source(name: str, *, data_dir: Path) -> Source:
    """Sentences as dependency trees, split by length."""
    corpus = CORPORA[name.lower()]
    files = _graph_files(corpus, data_dir)
    checksums = {part: checksum(path) for part, path in files.items()}
    if not files or digest(checksums) == corpus.rebuilt:  # either way it is the same data, with the same records
        checksums = {"corpus": corpus.file.sha256 if files else corpus.file.checksum(data_dir)}
    lengths = ("short", "long") if corpus.train_on_short else ("long", "short")
    return Source(
        name.lower(),
        corpus.label,
        lambda: _build(corpus, files, data_dir),
        version=1,
        validation=corpus.validation,
        kind="text",
        checksums=checksums,
        settings={**BACKBONE, **corpus.settings},
        provenance=UNVERIFIED if FEATURES in files else REBUILT,
        about={
            "shift": "training has {} sentences and test has {} ones".format(*lengths),
            "source": corpus.credit,
            "licence": "none stated with the files",
        },
        lacks=() if files else corpus.file.lacks(data_dir),
        rounds=FEATURES not in files,
    )


def _graph_files(corpus: Corpus, data_dir: Path) -> dict[str, Path]:
    """By part, from one folder. DIG's own, which has word vectors, comes first."""
    folders: dict[Path, dict[str, Path]] = {}
    for part in (EDGES, NODES, LABELS, TOKENS, FEATURES):
        for path in find_all(data_dir, f"Graph-{corpus.label}_{part}"):
            folders.setdefault(path.parent, {})[part] = path
    if not folders:
        return {}
    folder, files = max(folders.items(), key=lambda each: (FEATURES in each[1], len(each[1])))
    needed = (EDGES, NODES, LABELS, FEATURES if FEATURES in files else TOKENS)
    for part in needed:
        if part not in files:
            raise InputError(f"Graph-{corpus.label}_{part} is missing. Get it from {OFFICIAL} and put it in {folder}.")
    return {part: files[part] for part in needed}


def _build(corpus: Corpus, files: Mapping[str, Path], data_dir: Path) -> Dataset:
    try:
        bert = None if FEATURES in files else vectors.load_bert()
        parser = None if files else corpora.load_parser()
    except InputError as error:
        raise InputError(f"{error}\nOr get Graph-{corpus.label} from {OFFICIAL} and put it in {data_dir}.") from None
    trees = (
        read_trees(files, corpus.classes) if files else corpora.parse(corpus.read(corpus.file.fetch(data_dir)), parser)
    )
    ids = corpus.split(trees)
    if empty := [name for name, in_split in ids.items() if not len(in_split)]:
        raise InputError(
            f"Graph-{corpus.label} in {data_dir} has too few lengths for a {empty[0]} split. Get it whole."
        )
    used = np.concatenate(list(ids.values()))
    features: Any
    if bert and trees.words:
        features = dict(zip(used, vectors.embed([trees.words[i] for i in used], *bert), strict=True))
    else:
        features = np.split(vectors.read_vectors(files[FEATURES], trees.node_counts.sum()), trees.node_starts[1:])
    splits = {name: GraphSet.from_graphs(_graphs(trees, in_split, features)) for name, in_split in ids.items()}
    return Dataset(splits, Classification(corpus.classes), undirected=True)


def _graphs(trees: Trees, ids: Integers, features: Any) -> Iterator[dict[str, Any]]:
    starts, arcs = trees.node_starts, np.split(trees.arcs, trees.arc_counts.cumsum()[:-1])
    for i in ids:
        tree = arcs[i] - starts[i]
        yield {"x": features[i], "edge_index": np.concatenate([tree, tree[:, ::-1]]).T, "y": trees.labels[i]}

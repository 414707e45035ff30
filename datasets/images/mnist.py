"""MNIST-75sp (Knyazev et al. 2019): grey digits as graphs of superpixels, tested with noise on their intensities."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from ..core.catalogue import register_dataset, register_split
from ..core.dataset import Dataset
from ..core.graphs import GraphSet
from ..core.source import UNSHIFTED, UNVERIFIED, Provenance, Source
from ..core.tasks import Classification
from .digits import IMAGES, LABELS, TEST_IMAGES, TEST_LABELS, read_digits, superpixel_graphs

FILES = (IMAGES, LABELS, TEST_IMAGES, TEST_LABELS)
ASKED_SEGMENTS = 95
GREY_NOISE, COLOUR_NOISE = 0.4, 0.6  # in standard deviations of the training graphs' intensity
RAW_NOISE = 0.4  # on intensities from 0 to 1
HELD_OUT = 12  # the last twelfth of the training file validates
SEGMENTED = Provenance("a reconstruction", "segmented, and given its noise, here, by the rules of Knyazev et al. 2019")


register_split("colour_test", "the test graphs with coloured noise")


@register_dataset("mnist-75sp")
def mnist_source(*, data_dir: Path) -> Source:
    """Digits as graphs of superpixels with standardised features, and noise on the test graphs."""
    raw = raw_source(data_dir=data_dir)
    shift = "test graphs have grey noise on their intensities, and those of colour_test coloured noise"
    return replace(
        raw,
        name="mnist-75sp",
        label="MNIST-75sp",
        build=lambda: standardised(raw.load()),
        version=2,
        about={**raw.about, "shift": shift},
    )


@register_dataset("mnist-75sp-raw")
def raw_source(*, data_dir: Path) -> Source:
    """The same digits as Wu et al. 2022 use them: with their features as they are, and stronger noise."""
    checksums = {file.name: file.checksum(data_dir) for file in FILES}
    return Source(
        name="mnist-75sp-raw",
        label="MNIST-75sp (raw)",
        build=lambda: build(*(file.fetch(data_dir) for file in FILES)),
        version=1,
        validation=UNSHIFTED,
        kind="image",
        checksums=checksums,
        settings={"layer": "gin", "depth": 3, "width": 32, "pooling": "mean", "ratio": 0.8, "attention": "nodes"},
        provenance=SEGMENTED if list(checksums.values()) == [file.sha256 for file in FILES] else UNVERIFIED,
        about={
            "shift": "test graphs have coloured noise on their intensities",
            "source": "MNIST (LeCun, Cortes and Burges), segmented as in Knyazev et al. 2019",
            "licence": "none stated with the files",
        },
        rounds=True,
        lacks=tuple(name for file in FILES for name in file.lacks(data_dir)),
    )


def build(images: Path, labels: Path, test_images: Path, test_labels: Path) -> Dataset:
    """Turn MNIST's four files into graphs, and add the noise."""
    (first, first_digits), (second, second_digits) = read_digits(images, labels), read_digits(test_images, test_labels)
    y = torch.from_numpy(np.concatenate([first_digits, second_digits], dtype=np.int64))
    grey = (image[..., None] / 255 for image in chain(first, second))
    graphs = superpixel_graphs(grey, len(y), ASKED_SEGMENTS, "MNIST")
    graphs = graphs.with_fields(x=graphs.fields["x"][:, [0, 0, 0, 1, 2]], y=y)
    end, clean, rng = len(first) - len(first) // HELD_OUT, graphs[len(first) :], np.random.RandomState(0)
    splits = {
        "train": graphs[:end],
        "val": graphs[end : len(first)],
        "test": _noisy(clean, RAW_NOISE, 3, rng),
        "iid_test": clean,
    }
    return Dataset(splits, Classification(10), undirected=True)


def standardised(raw: Dataset) -> Dataset:
    """Each feature has the mean 0 and the deviation 1 in training, and the noise is added after that."""
    deviation, mean = torch.std_mean(raw.train.fields["x"].double(), 0)
    splits = {
        name: raw.splits[name].with_fields(x=((raw.splits[name].fields["x"] - mean) / deviation).float())
        for name in ("train", "val", "iid_test")
    }
    clean, rng = splits["iid_test"], np.random.RandomState(0)
    noisy = {"test": _noisy(clean, GREY_NOISE, 1, rng), "colour_test": _noisy(clean, COLOUR_NOISE, 3, rng)}
    return replace(raw, splits=splits | noisy)


def _noisy(graphs: GraphSet, deviation: float, draws: int, rng: np.random.RandomState) -> GraphSet:
    """One draw per node is added to all three channels, or else each has its own."""
    x = graphs.fields["x"].clone()
    x[:, :3] += torch.from_numpy(rng.normal(0, deviation, (len(x), draws)))
    return graphs.with_fields(x=x)

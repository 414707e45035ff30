"""CMNIST-sp (Chen et al. 2022): coloured MNIST digits as graphs of superpixels. The colour misleads at test time."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ..core.catalogue import register_dataset
from ..core.dataset import ID_VAL, Dataset
from ..core.graphs import GraphSet
from ..core.groups import Groups
from ..core.source import ORACLE, PAPER, UNVERIFIED, Source
from ..core.tasks import Classification
from .digits import IMAGES, LABELS, SIDE, read_digits, superpixel_graphs

LABEL_NOISE, COLOUR_NOISE = 0.25, (0.2, 0.1, 0.9)  # the latter by third of the file
ASKED_SEGMENTS = 125
ID_GRAPHS = 2000
GREEN = 3  # among the features
BACKBONE = {"layer": "gcn", "depth": 3, "width": 32, "pooling": "mean", "ratio": 0.8, "classifier_width": 128}
ABOUT = {
    "shift": "a digit's colour agrees with its label in 85% of training graphs, and in 10% of the others",
    "source": "MNIST (LeCun, Cortes and Burges), coloured and segmented as in Chen et al. 2022",
    "licence": "none stated with the files",
}


@register_dataset("cmnist")
def cmnist_source(*, data_dir: Path) -> Source:
    """Coloured digits as graphs of superpixels, where the colour misleads outside training."""
    checksums = {file.name: file.checksum(data_dir) for file in (IMAGES, LABELS)}
    return Source(
        name="cmnist",
        label="CMNIST",
        build=lambda: build(IMAGES.fetch(data_dir), LABELS.fetch(data_dir)),
        version=1,
        validation=ORACLE,
        groups=Groups(_is_green),
        revision=1,
        caveat="On CMNIST, colour alone scores 10% and guessing 50%, so a row that has learnt less can score more.",
        kind="image",
        checksums=checksums,
        settings=BACKBONE | {"attention": "nodes"},
        provenance=PAPER if list(checksums.values()) == [IMAGES.sha256, LABELS.sha256] else UNVERIFIED,
        about=ABOUT,
        lacks=IMAGES.lacks(data_dir) + LABELS.lacks(data_dir),
        rounds=True,  # a last digit can decide a tie between two superpixels
    )


def build(image_file: Path, label_file: Path) -> Dataset:
    """Colour the digits, turn them into graphs, and split them."""
    images, digits = read_digits(image_file, label_file)
    rng = np.random.RandomState(0)
    y, colours, third = colour(digits, rng)
    graphs = _graphs(images, y, colours, third)
    shifted = rng.permutation(np.flatnonzero(third == 2))
    ids = {
        "train": np.flatnonzero(third < 2),
        "val": shifted[: len(shifted) // 4],
        "test": shifted[len(shifted) // 4 :],
    }
    splits = {name: graphs.select(in_split) for name, in_split in ids.items()}
    # No digit is left over, so some of validation's are coloured again, by the rule of the training graphs.
    again = ids["val"][:ID_GRAPHS]
    like_third = np.arange(len(again)) % 2
    recoloured = y[again] ^ (rng.random_sample(len(again)) < np.take(COLOUR_NOISE, like_third))
    splits[ID_VAL] = _graphs(images[again], y[again], recoloured, like_third)
    return Dataset(splits, Classification(2), True, "domain")


def _graphs(
    images: NDArray[np.uint8], y: NDArray[np.int64], colours: NDArray[np.int64], third: NDArray[np.int64]
) -> GraphSet:
    graphs = superpixel_graphs(map(_tinted, images, colours), len(images), ASKED_SEGMENTS, "CMNIST")
    x = graphs.fields["x"][:, [0, 0, 0, 1, 2, 3, 4]]  # as released: R, R, R, G, B, place
    return graphs.with_fields(x=x, y=torch.from_numpy(y), domain=torch.from_numpy(third))


def _is_green(graphs: GraphSet) -> torch.Tensor:
    graph = torch.repeat_interleave(torch.from_numpy(graphs.node_counts))
    return torch.zeros(len(graphs)).index_add(0, graph, graphs.fields["x"][:, GREEN]) > 0


def colour(digits: NDArray[np.uint8], rng: np.random.RandomState) -> tuple[NDArray[np.int64], ...]:
    """Each image's noisy label, its colour channel, and which third of the file it lies in."""
    third = np.arange(len(digits)) * 3 // len(digits)
    y = (digits >= 5) ^ (rng.random_sample(len(digits)) < LABEL_NOISE)
    channel = y ^ (rng.random_sample(len(digits)) < np.take(COLOUR_NOISE, third))
    return y.astype(np.int64), channel.astype(np.int64), third


def _tinted(grey: NDArray[np.uint8], channel: int) -> NDArray[np.float64]:
    image = np.zeros((SIDE, SIDE, 3))
    image[..., channel] = grey / 255
    return image

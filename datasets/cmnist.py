"""CMNIST-sp (Chen et al. 2022): coloured MNIST digits as graphs of superpixels. The colour misleads at test time."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed
from numpy.typing import NDArray
from tqdm import tqdm

from .catalogue import register_dataset
from .dataset import Dataset
from .errors import InputError
from .graphs import GraphSet
from .raw import RawFile, reading
from .source import PAPER, UNVERIFIED, Source
from .tasks import Classification

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist"
IMAGES, LABELS = (
    RawFile(f"train-{part}-ubyte.gz", f"{MIRROR}/train-{part}-ubyte.gz", sha256)
    for part, sha256 in {
        "images-idx3": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
        "labels-idx1": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    }.items()
)
SIDE = 28
LABEL_NOISE, COLOUR_NOISE = 0.25, (0.2, 0.1, 0.9)  # the latter by third of the file
ASKED_SEGMENTS, MOST_SEGMENTS = 125, 75
RADIUS = -np.log(0.1) * (0.1 * np.pi) ** 2  # exp(−dist/(0.1π)²) > 0.1, on a distance that is not squared
CHUNK = 500
BACKBONE = {"layer": "gcn", "depth": 3, "width": 32, "pooling": "mean", "ratio": 0.8, "classifier_width": 128}
ABOUT = {
    "shift": "a digit's colour agrees with its label in 85% of training graphs, and in 10% of the others",
    "source": "MNIST (LeCun, Cortes and Burges), coloured and segmented as in Chen et al. 2022",
    "licence": "none stated with the files",
}


@register_dataset("cmnist")
def cmnist_source(*, data_dir: Path) -> Source:
    checksums = {file.name: file.checksum(data_dir) for file in (IMAGES, LABELS)}
    return Source(
        name="cmnist",
        label="CMNIST",
        build=lambda: build(IMAGES.fetch(data_dir), LABELS.fetch(data_dir)),
        version=1,
        kind="image",
        checksums=checksums,
        settings=BACKBONE | {"attention": "nodes"},
        provenance=PAPER if list(checksums.values()) == [IMAGES.sha256, LABELS.sha256] else UNVERIFIED,
        about=ABOUT,
        lacks=IMAGES.lacks(data_dir) + LABELS.lacks(data_dir),
    )


def build(image_file: Path, label_file: Path) -> Dataset:
    images, digits = read_idx(image_file, (SIDE, SIDE)), read_idx(label_file, ())
    if len(images) != len(digits):
        raise InputError(
            f"{image_file} has {len(images)} images, but {label_file} {len(digits)} labels. Get both again."
        )
    rng = np.random.RandomState(0)
    y, colours, third = colour(digits, rng)
    starts = range(0, len(images), CHUNK)
    chunks = Parallel(n_jobs=-1 if len(starts) > 1 else 1, return_as="generator")(
        delayed(_graphs)(images[start : start + CHUNK], colours[start : start + CHUNK], start) for start in starts
    )
    graphs = GraphSet.concatenate(list(tqdm(chunks, "CMNIST superpixels", len(starts), unit=f"×{CHUNK} images")))
    graphs = graphs.with_fields(y=torch.from_numpy(y), domain=torch.from_numpy(third))
    shifted = rng.permutation(np.flatnonzero(third == 2))
    ids = {
        "train": np.flatnonzero(third < 2),
        "val": shifted[: len(shifted) // 4],
        "test": shifted[len(shifted) // 4 :],
    }
    return Dataset({name: graphs.select(own) for name, own in ids.items()}, Classification(2), True, "domain")


def read_idx(path: Path, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    with reading(path) as file:
        content = file.read()
    start = 4 * (2 + len(shape))
    header = np.frombuffer(content[:start].ljust(start, b"\0"), ">u4").tolist()
    if [header[0], *header[2:]] != [2049 + len(shape), *shape]:
        raise InputError(f"{path} is not the MNIST file of that name: its header is {header}. Get it again.")
    whole = (len(content) - start) // int(np.prod(shape))
    if whole != header[1]:
        raise InputError(f"{path} ends in record {whole + 1}, but declares {header[1]} records. Get it again.")
    return np.frombuffer(content, np.uint8, whole * int(np.prod(shape)), start).reshape(-1, *shape)


def colour(digits: NDArray[np.uint8], rng: np.random.RandomState) -> tuple[NDArray[np.int64], ...]:
    """Each image's noisy label, its colour channel, and which third of the file it lies in."""
    third = np.arange(len(digits)) * 3 // len(digits)
    y = (digits >= 5) ^ (rng.random_sample(len(digits)) < LABEL_NOISE)
    channel = y ^ (rng.random_sample(len(digits)) < np.take(COLOUR_NOISE, third))
    return y.astype(np.int64), channel.astype(np.int64), third


def _graphs(images: NDArray[np.uint8], channels: NDArray[np.int64], seed: int) -> GraphSet:
    rng, graphs = np.random.RandomState([1, seed]), []
    for grey, channel in zip(images, channels, strict=True):
        image = np.zeros((SIDE, SIDE, 3))
        image[..., channel] = grey / 255
        graphs.append(superpixel_graph(image, rng))
    return GraphSet.from_graphs(graphs)


def superpixel_graph(image: NDArray[np.float64], rng: np.random.RandomState) -> dict[str, Any]:
    """Nodes are segments in random order, with the features R, R, R, G, B, row/28, column/28."""
    _, segment, sizes = np.unique(segments(image).ravel(), return_inverse=True, return_counts=True)
    pixels = np.concatenate([image.transpose(2, 0, 1), np.indices((SIDE, SIDE)) / SIDE]).reshape(5, -1)
    means = np.stack([np.bincount(segment, plane) / sizes for plane in pixels], 1)[rng.permutation(len(sizes))]
    near = np.linalg.norm(means[:, None, 3:] - means[:, 3:], axis=2) < RADIUS
    np.fill_diagonal(near, False)
    return {"x": means[:, [0, 0, 0, 1, 2, 3, 4]], "edge_index": np.stack(near.nonzero())}


def segments(image: NDArray[np.float64]) -> NDArray[np.int64]:
    """SLIC, with the number of segments asked for lowered until at most 75 result."""
    from skimage.segmentation import slic

    attempts = (slic(image, asked, compactness=0.25) for asked in _distinct_requests())
    return next(labels for labels in attempts if len(np.unique(labels)) <= MOST_SEGMENTS)


@cache
def _distinct_requests() -> list[int]:
    """SLIC uses the number only to lay a grid of seeds, and most numbers give the same grid."""
    from skimage.util import regular_grid

    by_grid = {str(regular_grid((1, SIDE, SIDE), asked)): asked for asked in range(1, ASKED_SEGMENTS + 1)}
    return sorted(by_grid.values(), reverse=True)

"""MNIST's files, and its images as graphs of superpixels (Knyazev et al. 2019)."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from tqdm import tqdm

from ..core.errors import InputError
from ..core.graphs import GraphSet
from ..storage.raw import RawFile, reading

Image = NDArray[np.float64]  # [28, 28, channels] in [0, 1]

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist"
IMAGES, LABELS, TEST_IMAGES, TEST_LABELS = (
    RawFile(f"{part}-ubyte.gz", f"{MIRROR}/{part}-ubyte.gz", sha256)
    for part, sha256 in {
        "train-images-idx3": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
        "train-labels-idx1": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
        "t10k-images-idx3": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
        "t10k-labels-idx1": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
    }.items()
)
SIDE = 28
MOST_SEGMENTS = 75
RADIUS = -np.log(0.1) * (0.1 * np.pi) ** 2  # exp(−dist/(0.1π)²) > 0.1, on a distance that is not squared
CHUNK = 500


def read_digits(image_file: Path, label_file: Path) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """MNIST's images [images, 28, 28] and their digits [images]."""
    images, digits = read_idx(image_file, (SIDE, SIDE)), read_idx(label_file, ())
    if len(images) != len(digits):
        raise InputError(
            f"{image_file} has {len(images)} images, but {label_file} {len(digits)} labels. Get both again."
        )
    return images, digits


def read_idx(path: Path, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The items of one IDX file, each of this shape."""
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


def superpixel_graphs(images: Iterator[Image], count: int, asked: int, name: str) -> GraphSet:
    """`count` images as graphs of about `asked` superpixels, made on all cores."""
    starts = range(0, count, CHUNK)
    chunks = Parallel(n_jobs=-1 if len(starts) > 1 else 1, return_as="generator")(
        delayed(_chunk)(list(islice(images, CHUNK)), asked, start) for start in starts
    )
    return GraphSet.concatenate(list(tqdm(chunks, f"{name} superpixels", len(starts), unit=f"×{CHUNK} images")))


def _chunk(images: Sequence[Image], asked: int, seed: int) -> GraphSet:
    rng = np.random.RandomState([1, seed])
    return GraphSet.from_graphs(superpixel_graph(image, asked, rng) for image in images)


def superpixel_graph(image: Image, asked: int, rng: np.random.RandomState) -> dict[str, Any]:
    """Nodes are segments in random order. Their features are the mean of each channel, row/28 and column/28."""
    _, segment, sizes = np.unique(segments(image, asked).ravel(), return_inverse=True, return_counts=True)
    pixels = np.concatenate([image.transpose(2, 0, 1), np.indices((SIDE, SIDE)) / SIDE]).reshape(-1, SIDE * SIDE)
    means = np.stack([np.bincount(segment, plane) / sizes for plane in pixels], 1)[rng.permutation(len(sizes))]
    near = np.linalg.norm(means[:, None, -2:] - means[:, -2:], axis=2) < RADIUS
    np.fill_diagonal(near, False)
    return {"x": means, "edge_index": np.stack(near.nonzero())}


def segments(image: Image, asked: int) -> NDArray[np.int64]:
    """SLIC, with the number of segments `asked` for lowered until at most 75 result."""
    from skimage.segmentation import slic

    attempts = (slic(image, count, compactness=0.25) for count in _distinct_requests(asked))
    return next(labels for labels in attempts if len(np.unique(labels)) <= MOST_SEGMENTS)


@cache
def _distinct_requests(most: int) -> list[int]:
    """SLIC uses the number only to lay a grid of seeds, and most numbers give the same grid."""
    from skimage.util import regular_grid

    by_grid = {str(regular_grid((1, SIDE, SIDE), asked)): asked for asked in range(1, most + 1)}
    return sorted(by_grid.values(), reverse=True)

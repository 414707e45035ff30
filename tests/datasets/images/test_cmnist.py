import gzip

import numpy as np
import pytest
from skimage.segmentation import slic

from published import mnist, strokes
from sugarbench.datasets import InputError, load_dataset
from sugarbench.datasets.images import cmnist
from sugarbench.datasets.images.digits import segments


def test_colour_helps_in_training_and_misleads_at_test_time():
    digits = np.arange(60_000) % 10
    y, channel, third = cmnist.colour(digits, np.random.RandomState(0))
    assert (y == (digits >= 5)).mean() == pytest.approx(0.75, abs=0.01)
    assert [(channel == y)[third == n].mean() for n in range(3)] == pytest.approx([0.8, 0.9, 0.1], abs=0.01)


def test_skipping_equal_grids_changes_no_segmentation():
    for grey in strokes(3):
        image = np.stack([grey / 255, 0 * grey, 0 * grey], 2)
        attempts = (slic(image, asked, compactness=0.25) for asked in range(125, 0, -1))
        assert np.array_equal(segments(image, 125), next(each for each in attempts if len(np.unique(each)) <= 75))


def test_graphs(tmp_path):
    mnist(tmp_path)
    data = load_dataset("cmnist", tmp_path)
    assert [len(split) for split in data.splits.values()] == [40, 5, 15, 5]
    for graph in data.train[:5]:
        x = graph.x.numpy()
        assert x.shape[0] <= 75
        assert (x[:, :3] == x[:, :1]).all()
        assert x[:, 2].any() != x[:, 3].any()
        assert not (x[:, 4].any())
        distance = np.linalg.norm(x[:, None, 5:] - x[:, 5:], axis=2)
        linked = (np.exp(-distance / (0.1 * np.pi) ** 2) > 0.1) & ~np.eye(len(x), dtype=bool)
        assert np.array_equal(graph.edge_index, linked.nonzero())


def test_a_truncated_file_is_named(tmp_path):
    mnist(tmp_path)
    path = tmp_path / "train-images-idx3-ubyte.gz"
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:2000]))
    with pytest.raises(InputError, match=f"{path.name} ends in record 3"):
        load_dataset("cmnist", tmp_path)

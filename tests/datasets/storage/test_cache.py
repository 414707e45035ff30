import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch

from helpers import awkward_data
from sugarbench.datasets import InputError, Source


@pytest.fixture
def builds():
    return []


@pytest.fixture
def source(tmp_path, monkeypatch, builds):
    def build():
        builds.append(None)
        time.sleep(0.05)
        return awkward_data()

    monkeypatch.setenv("SUGARBENCH_CACHE", str(tmp_path))
    return Source("toy", "Toy", build, version=1)


def test_two_at_once_build_once(source, builds):
    with ThreadPoolExecutor(4) as pool:
        hashes = {data.content_hash for data in pool.map(Source.load, [source] * 4)}
    assert (len(builds), hashes) == (1, {awkward_data().content_hash})


@pytest.mark.parametrize("change", [{"version": 2}, {"options": {"a": 1}}, {"checksums": {"file": "00"}}])
def test_the_key_covers_what_shapes_the_data(source, builds, change):
    for each in (source, source, replace(source, **change)):
        each.load()
    assert len(builds) == 2


def test_a_write_that_dies_leaves_nothing(source, tmp_path, monkeypatch):
    def die(_, file):
        file.write(b"half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch, "save", die)
        source.load()
    assert not list(tmp_path.rglob("*.pt*"))
    assert source.load().content_hash == awkward_data().content_hash


def flip_a_feature(content):
    at = content.index(awkward_data().train.fields["x"].numpy().tobytes())
    return content[:at] + b"\xff\xff" + content[at + 2 :]


@pytest.mark.parametrize("damage", [lambda content: content[:100], lambda content: b"", flip_a_feature])
def test_a_damaged_file_is_built_again(source, builds, tmp_path, damage):
    source.load()
    (path,) = tmp_path.rglob("*.pt")
    path.write_bytes(damage(path.read_bytes()))
    assert source.load().content_hash == awkward_data().content_hash
    assert len(builds) == 2


def test_a_cache_that_cannot_be_written(source, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SUGARBENCH_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(InputError, match="SUGARBENCH_CACHE"):
        source.load()

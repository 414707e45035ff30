"""How like the training molecules a new one is."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from torch import Tensor

LEAST_SIMILARITY = 0.3  # of a molecule that counts as in the model's domain
BLOCK = 4096  # training molecules at a time


class Neighbours:
    """The training molecules' fingerprints, [graphs, bytes], ready for a search."""

    def __init__(self, fingerprints: Tensor) -> None:
        self.blocks = [csr_matrix(_bits(block), dtype=np.float32) for block in fingerprints.split(BLOCK)]

    def nearest(self, fingerprints: Tensor) -> NDArray[np.float32]:
        """The Tanimoto similarity |a ∧ b|/|a ∨ b| to the nearest training molecule: [graphs, bytes] -> [graphs]."""
        bits = np.ascontiguousarray(_bits(fingerprints).T, dtype=np.float32)
        best = np.zeros(len(fingerprints), np.float32)
        for block in self.blocks:
            shared = block @ bits
            either = np.diff(block.indptr)[:, None].astype(np.float32) + bits.sum(0) - shared
            best = np.maximum(best, (shared / either.clip(min=1)).max(0))
        return best


def _bits(fingerprints: Tensor) -> NDArray[np.uint8]:
    return np.unpackbits(fingerprints.numpy(), axis=1)

"""Word vectors: from a pickle of one array, or from BERT."""

import codecs
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from ..core.errors import InputError
from ..storage.raw import reading

MODEL = "google-bert/bert-base-uncased"
BRACKETS = {"-LRB-": "(", "-RRB-": ")"}
BATCH = 64

_DEVICE = ContextVar("device", default="cpu")


@contextmanager
def bert_on(device: str) -> Iterator[None]:
    """Where BERT runs, should a data set be built meanwhile."""
    token = _DEVICE.set(device)
    try:
        yield
    finally:
        _DEVICE.reset(token)


class ArrayUnpickler(pickle.Unpickler):
    """Builds NumPy arrays, and can call nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        sample: Any = np.empty(1)
        allowed = {
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
            ("numpy.core.multiarray", "_reconstruct"): sample.__reduce__()[0],
            ("numpy.core.numeric", "_frombuffer"): sample.__reduce_ex__(5)[0],
            ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),
        }
        if found := allowed.get((module.replace("numpy._core", "numpy.core"), name)):
            return found
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def read_vectors(path: Path, nodes: int) -> NDArray[np.float32]:
    """A pickled array [nodes, width]. Nothing else in the pickle is run."""
    with reading(path) as file:
        try:
            vectors = ArrayUnpickler(file).load()
        except (pickle.UnpicklingError, ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a pickled array of numbers ({error}). Get it again.") from None
    if not (isinstance(vectors, np.ndarray) and vectors.dtype.kind == "f" and vectors.shape[:-1] == (nodes,)):
        raise InputError(f"{path} is not an array with one row of numbers for each of {nodes} nodes. Get it again.")
    return vectors.astype(np.float32, copy=False)


def load_bert() -> tuple[Any, Any]:
    """BERT's tokeniser and model. If they cannot be had, the error says how to get them."""
    try:
        from transformers import AutoModel, AutoTokenizer

        return AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()
    except ImportError:
        raise InputError(f'Word vectors need {MODEL}. In the checkout, run: pip install ".[text]"') from None
    except OSError:
        raise InputError(
            f"Cannot fetch {MODEL} from huggingface.co. Run this once with a network, or copy the model into HF_HOME."
        ) from None


@torch.no_grad()
def embed(sentences: Sequence[Sequence[str]], tokenizer: Any, model: Any) -> list[Tensor]:
    """For each sentence [words, width]: the mean last-layer vector of a word's pieces, and 0 if it has none."""
    device = _DEVICE.get()
    model.to(device)
    words = [[BRACKETS.get(word, word) for word in sentence] for sentence in sentences]
    pieces = tokenizer(words, is_split_into_words=True)["input_ids"]
    by_length = sorted(range(len(words)), key=lambda i: len(pieces[i]))  # so that little is padding
    vectors = {}
    for start in tqdm(range(0, len(words), BATCH), "Word vectors", unit=f"×{BATCH} sentences"):
        ids = by_length[start : start + BATCH]
        batch = tokenizer([words[i] for i in ids], is_split_into_words=True, padding=True, return_tensors="pt")
        states = model(**{name: tensor.to(device) for name, tensor in batch.items()}).last_hidden_state.cpu()
        for row, i in enumerate(ids):
            owner = torch.tensor([-1 if word is None else word for word in batch.word_ids(row)])
            shares = (owner == torch.arange(len(words[i])).unsqueeze(1)).float()
            vectors[i] = shares @ states[row] / shares.sum(1, keepdim=True).clamp(min=1)
    return [vectors[i] for i in range(len(words))]

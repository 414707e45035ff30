"""The original corpora, and their dependency trees by spaCy."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..core.errors import InputError
from ..storage.bundles import Parts
from ..storage.raw import reading
from .trees import Trees

PARSER, PARSER_VERSION = "en_core_web_md", "3.8.0"
SST2_PARTS = Parts(("/train.tsv", "/dev.tsv"))
Labelled = list[tuple[str, int]]


def read_sst(archive: Path) -> Labelled:
    """Socher et al. 2013: one bracketed tree per line, whose root holds the label."""
    sentences = []
    for member in ("trees/train.txt", "trees/dev.txt", "trees/test.txt"):
        for number, line in enumerate(_lines(archive, member), 1):
            if not re.match(r"\([0-4] ", line) or line.count("(") != line.count(")"):
                raise InputError(f"Line {number} of {member} in {archive} is not a labelled tree. Get the file again.")
            leaves = re.findall(r"\(\d ([^()]+)\)", line)  # a few hold a no-break space
            sentences.append((" ".join(" ".join(leaves).split()), int(line[1])))
    return sentences


def read_twitter(archive: Path) -> Labelled:
    """Dong et al. 2014: three lines per tweet, the text with $T$ for its target, the target, and −1, 0 or 1."""
    tweets = []
    for member in ("train.raw", "test.raw"):
        lines = _lines(archive, member)
        for start in range(0, len(lines), 3):
            text, target, label = (*lines[start : start + 3], "", "")[:3]
            if label not in ("-1", "0", "1"):
                raise InputError(f"Line {start + 3} of {member} in {archive} is not a label. Get the file again.")
            tweets.append((text.replace("$T$", target), int(label) + 1))
    return tweets


def read_sst2(path: Path) -> Labelled:
    """GLUE's form (Wang et al. 2019): a heading, then a text, a tab and 0 or 1. Its test split has no labels."""
    sentences = []
    with SST2_PARTS.gathered(path) as folder:
        for name in ("train.tsv", "dev.tsv"):
            lines = (folder / name).read_text(encoding="utf-8").split("\n")
            rows = [(number, line.split()) for number, line in enumerate(lines, 1) if line.strip()][1:]
            if not rows:
                raise InputError(f"{name} in {path} holds no text. Get it again.")
            for number, (*words, label) in rows:
                if not words or label not in ("0", "1"):
                    raise InputError(f"Line {number} of {name} in {path} is not a text and a label. Get it again.")
                sentences.append((" ".join(words), int(label)))
    return sentences


def _lines(archive: Path, member: str) -> list[str]:
    with reading(archive), zipfile.ZipFile(archive) as opened:
        if member not in opened.namelist():
            raise InputError(f"{archive} lacks {member}. Get the file again.")
        return [line.decode().strip() for line in opened.read(member).splitlines()]


def load_parser() -> Any:
    """spaCy's dependency parser. If it is missing, the error says how to install it."""
    remedy = f'Run: pip install ".[text]" && python -m spacy download {PARSER}-{PARSER_VERSION} --direct'
    try:
        import spacy

        parser = spacy.load(PARSER, exclude=["ner", "lemmatizer", "tagger", "attribute_ruler"])
    except (ImportError, OSError):
        raise InputError(f"Parsing the corpus needs spaCy and its model {PARSER}. {remedy}") from None
    if parser.meta["version"] != PARSER_VERSION:
        raise InputError(f"{PARSER} is at {parser.meta['version']}, but the data needs {PARSER_VERSION}. {remedy}")
    return parser


def parse(sentences: Sequence[tuple[str, int]], parser: Any) -> Trees:
    """Each text is forced to be one sentence, and so one tree."""
    documents = [parser.make_doc(text) for text, _ in sentences]
    for token in (token for document in documents for token in document):
        token.is_sent_start = token.i == 0
    arcs, words, start = [], [], 0
    for document in tqdm(parser.pipe(documents), "Parsing", len(documents), leave=False):
        arcs += [(start + token.head.i, start + token.i) for token in document if token.head.i != token.i]
        words.append([token.text for token in document])
        start += len(document)
    labels = np.array([label for _, label in sentences])
    return Trees(np.array([len(sentence) for sentence in words]), np.array(arcs).reshape(-1, 2), labels, words)

"""SMILES to graphs, with the 39 atom and 10 bond features of DrugOOD (Ji et al. 2023)."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from tqdm import tqdm

from ..core.errors import counted
from ..core.graphs import GraphSet

ELEMENTS = ("B", "C", "N", "O", "F", "Si", "P", "S", "Cl", "As", "Se", "Br", "Te", "I", "At")
HYBRIDISATIONS = ("SP", "SP2", "SP3", "SP3D", "SP3D2")
BOND_TYPES = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
BOND_STEREO = ("STEREONONE", "STEREOANY", "STEREOZ", "STEREOE")
ATOM_FEATURES, BOND_FEATURES = 39, 10
MAX_DEGREE, MAX_ATOMS, MAX_LENGTH = 5, 1_000, 10_000
FINGERPRINT_RADIUS, FINGERPRINT_BITS = 2, 2048
BACKBONE = {"layer": "gin", "depth": 4, "width": 128, "pooling": "sum", "ratio": 0.8, "attention": "nodes"}
SHOWN_LENGTH = 80


class UnreadableError(ValueError):
    """A molecule cannot be used. The message says why."""


@contextmanager
def rdkit_session() -> Iterator[None]:
    """RDKit without its own messages, and with the stereo perception that DrugOOD's features were defined by."""
    from rdkit import Chem, rdBase

    before = Chem.GetUseLegacyStereoPerception()
    Chem.SetUseLegacyStereoPerception(True)
    try:
        with rdBase.BlockLogs():
            yield
    finally:
        Chem.SetUseLegacyStereoPerception(before)


def parse(smiles: str) -> Any:
    """RDKit's molecule for a SMILES within the limits. Raises `UnreadableError` otherwise."""
    from rdkit import Chem

    if not smiles:
        raise UnreadableError("no SMILES")
    if len(smiles) > MAX_LENGTH:
        raise UnreadableError(f"longer than the limit of {MAX_LENGTH:,} characters")
    options: Any = Chem.SmilesParserParams()
    options.parseName = False  # or "CC O" would be read as ethane with the name O
    molecule = Chem.MolFromSmiles(smiles, options) if smiles.isascii() else None
    if molecule is None or not molecule.GetNumAtoms():
        raise UnreadableError("not a valid SMILES")
    if molecule.GetNumAtoms() > MAX_ATOMS:
        raise UnreadableError(f"more than the limit of {MAX_ATOMS:,} atoms")
    return molecule


def to_graph(molecule: Any, nearest: bool = False) -> dict[str, Any]:
    """Bond b is the edges 2b and 2b + 1. `fingerprint` is the Morgan fingerprint, eight bits to a byte.

    An atom or bond that the features cannot express makes the molecule unreadable, as in DrugOOD. With `nearest` it
    gets the nearest features: six neighbours, as in SF5, count as five, and a dative bond as a single one.
    """
    atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
    x = b"".join(
        _atom_row(
            atom.GetSymbol(),
            min(atom.GetDegree(), MAX_DEGREE) if nearest else atom.GetDegree(),
            atom.GetFormalCharge(),
            atom.GetNumRadicalElectrons(),
            atom.GetHybridization(),
            atom.GetIsAromatic(),
            atom.GetNumImplicitHs(),
            atom.HasProp("_ChiralityPossible"),
            atom.HasProp("_CIPCode") and atom.GetProp("_CIPCode"),
        )
        for atom in atoms
    )
    e = b"".join(
        2 * _bond_row(b.GetBondType(), b.GetIsConjugated(), b.IsInRing(), b.GetStereo(), nearest) for b in bonds
    )
    ends = np.array([(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds], np.int64).reshape(-1, 2)
    return {
        "x": np.frombuffer(x, np.int8).reshape(-1, ATOM_FEATURES),
        "edge_index": ends[:, [0, 1, 1, 0]].reshape(-1, 2).T,
        "edge_attr": np.frombuffer(e, np.int8).reshape(-1, BOND_FEATURES),
        "fingerprint": np.packbits(_morgan().GetFingerprintAsNumPy(molecule))[None],
    }


@cache
def _atom_row(
    symbol: str,
    degree: int,
    charge: int,
    radicals: int,
    hybrid: Any,
    aromatic: bool,
    hydrogens: int,
    chiral: bool,
    cip: Any,
) -> bytes:
    if degree > MAX_DEGREE:
        raise UnreadableError(f"an atom has more than {MAX_DEGREE} bonds")
    row = [
        *_one_hot(symbol, ELEMENTS),
        symbol not in ELEMENTS,
        *_one_hot(degree, range(MAX_DEGREE + 1)),
        charge,
        radicals,
    ]
    row += [*_one_hot(str(hybrid), HYBRIDISATIONS), str(hybrid) not in HYBRIDISATIONS, aromatic]
    row += [*_one_hot(min(hydrogens, 4), range(5)), chiral, *_one_hot(chiral and cip, ("R", "S"))]
    return np.array(row, np.int8).tobytes()


@cache
def _bond_row(kind: Any, conjugated: bool, in_ring: bool, stereo: Any, nearest: bool) -> bytes:
    kind, stereo = str(kind), str(stereo)
    if nearest:
        kind = kind if kind in BOND_TYPES else "SINGLE"
        stereo = stereo if stereo in BOND_STEREO else "STEREOANY"
    if kind not in BOND_TYPES or stereo not in BOND_STEREO:
        raise UnreadableError(f"a bond of a kind that has no feature ({kind}, {stereo})")
    return bytes([*_one_hot(kind, BOND_TYPES), conjugated, in_ring, *_one_hot(stereo, BOND_STEREO)])


def _one_hot(value: Any, choices: Sequence[Any]) -> list[bool]:
    return [value == choice for choice in choices]


@cache
def _morgan() -> Any:
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    return GetMorganGenerator(radius=FINGERPRINT_RADIUS, fpSize=FINGERPRINT_BITS)


@dataclass(frozen=True)
class Molecules:
    """What came of reading a list of SMILES."""

    graphs: GraphSet | None  # None if none was readable
    kept: list[int]  # their positions among the SMILES given
    described: list[Any]  # what the reader said of each
    rejected: dict[int, str]  # the other positions, with the reason


def featurise(smiles: Sequence[str]) -> Molecules:
    """As they are written, which is how the benchmark sets were published."""
    return collect(smiles, lambda text: (to_graph(parse(text)), None))


def collect(smiles: Sequence[str], read: Callable[[str], tuple[dict[str, Any], Any]]) -> Molecules:
    """`read` gives a graph and its description, or raises `UnreadableError`."""
    graphs, kept, described, rejected = [], [], [], {}
    with rdkit_session():
        for position, text in enumerate(tqdm(smiles, "Reading molecules", leave=False, delay=2, disable=None)):
            try:
                graph, description = read(text)
            except UnreadableError as reason:
                rejected[position] = f"{reason} ({text[:SHOWN_LENGTH]!r})"
                continue
            graphs.append(graph)
            kept.append(position)
            described.append(description)
    return Molecules(GraphSet.from_graphs(graphs) if graphs else None, kept, described, rejected)


def bits_of_bonds(molecule: Any) -> list[list[int]]:
    """For each bond, the fingerprint's bits that describe a fragment with that bond."""
    from rdkit import Chem
    from rdkit.Chem.rdFingerprintGenerator import AdditionalOutput

    output = AdditionalOutput()
    output.AllocateBitInfoMap()
    _morgan().GetFingerprint(molecule, additionalOutput=output)
    bits: list[list[int]] = [[] for _ in range(molecule.GetNumBonds())]
    for bit, fragments in output.GetBitInfoMap().items():
        for atom, radius in fragments:
            # A fragment of one atom counts for that atom's bonds.
            for bond in Chem.FindAtomEnvironmentOfRadiusN(molecule, max(radius, 1), atom, useHs=True):
                bits[bond].append(bit)
    return bits


def scaffold(molecule: Any, chirality: bool) -> str:
    """The SMILES of a molecule's rings and of the chains between them (Bemis and Murcko 1996)."""
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    return MurckoScaffoldSmiles(mol=molecule, includeChirality=chirality)


def left_out(file: object, reasons: Mapping[str, str]) -> tuple[str, ...]:
    """A note that counts and lists the records left out, from {"row 7": reason}."""
    lines = "".join(f"\n  {place}: {reason}" for place, reason in reasons.items())
    return (f"{counted(len(reasons), 'molecule')} of {file} left out:{lines}",) if reasons else ()

"""One molecule, one graph: however a user's molecule is written, the model sees the same."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from .features import Molecules, UnreadableError, collect, parse, to_graph

NUMBER = "number_as_written"  # a property of each atom, which survives the changes below
SALT_METALS = "[Li,Na,K,Rb,Cs,Mg,Ca,Sr,Ba]"  # other metals, as in cisplatin, are part of their molecule
COMPLEX_METALS = "Pt,Pd,Ru,Rh,Ir,Os,Au,Gd,Tc"  # a complex of these that is written as loose ions stays whole
# Counter-ions that RDKit's list lacks, and that are larger than some drugs. Of two in one salt, the later stays.
LARGE_SALTS = {
    "perchlorate": "O~Cl(~O)(~O)~O",
    "tetrafluoroborate": "FB(F)(F)F",
    "tosylate": "Cc1ccc(cc1)S(O)(=O)=O",
    "besylate": "OS(=O)(=O)c1ccccc1",
    "esylate": "CCS(O)(=O)=O",
    "isethionate": "OCCS(O)(=O)=O",
    "methyl sulfate": "COS(O)(=O)=O",
    "oxalate": "OC(=O)C(O)=O",
    "maleate or fumarate": "OC(=O)C=CC(O)=O",
    "succinate": "OC(=O)CCC(O)=O",
    "malate": "OC(=O)CC(O)C(O)=O",
    "tartrate": "OC(=O)C(O)C(O)C(O)=O",
    "lactate": "CC(O)C(O)=O",
    "citrate": "OC(=O)CC(O)(CC(O)=O)C(O)=O",
    "pamoate": "OC(=O)c1cc2ccccc2c(Cc2c(O)c(cc3ccccc23)C(O)=O)c1O",
    "napsylate": "OS(=O)(=O)c1ccc2ccccc2c1",
    "napadisylate": "OS(=O)(=O)c1cccc2c(cccc12)S(O)(=O)=O",
    "camsylate": "CC1(C)C2CCC1(CS(O)(=O)=O)C(=O)C2",
    "gluconate": "OCC(O)C(O)C(O)C(O)C(O)=O",
    "lactobionate": "OCC(O)C(OC1OC(CO)C(O)C(O)C1O)C(O)C(O)C(O)=O",
    "stearate": "CCCCCCCCCCCCCCCCCC(O)=O",
    "lauryl sulfate": "CCCCCCCCCCCCOS(O)(=O)=O",
    "picrate": "Oc1c(cc(cc1[N+](=O)[O-])[N+](=O)[O-])[N+](=O)[O-]",
    "triethylamine": "CCN(CC)CC",
    "dicyclohexylamine": "C1CCC(CC1)NC1CCCCC1",
    "tetrabutylammonium": "CCCCN(CCCC)(CCCC)CCCC",
    "diisopropylethylamine": "CCN(C(C)C)C(C)C",
    "lysine": "NCCCCC(N)C(O)=O",
    "tromethamine": "NC(CO)(CO)CO",
    "meglumine": "CNCC(O)C(O)C(O)C(O)CO",
    "benzoate": "OC(=O)c1ccccc1",
}


@dataclass(frozen=True)
class Standard:
    """A molecule as the model sees it, and how it came from what was written."""

    molecule: Any
    smiles: str  # canonical
    atoms: list[int]  # each atom's number in the SMILES as it was written
    changes: tuple[str, ...]  # in words


@dataclass(frozen=True)
class Reading:
    """What is kept of a molecule once it is a graph."""

    smiles: str
    changes: tuple[str, ...]
    more: Any


def read_molecules(
    smiles: Sequence[str], to_parent: bool, describe: Callable[[str, Standard], Any] = lambda written, standard: None
) -> Molecules:
    """A user's molecules as graphs, each described by a `Reading`."""

    def read(written: str) -> tuple[dict[str, Any], Reading]:
        standard = standardise(written, to_parent)
        reading = Reading(standard.smiles, standard.changes, describe(written, standard))
        return to_graph(standard.molecule, nearest=True), reading

    return collect(smiles, read)


def standardise(smiles: str, to_parent: bool) -> Standard:
    """Hydrogens and atom maps are only spelling, and never count. Call it inside `rdkit_session`.

    `to_parent` also removes salts, solvents and isotopes, neutralises charges, and orders the atoms canonically.
    """
    from rdkit import Chem

    written = parse(smiles)
    molecule, changes = Chem.Mol(written), []
    try:
        if _remove_maps(molecule):
            changes.append("atom maps removed")
        standard, atoms = _reread(molecule, list(range(molecule.GetNumAtoms())))
        if to_parent:
            standard, atoms = _parent(standard, atoms, changes)
        if changes:  # a stereocentre may have gone with a charge or a map, which only a new reading shows
            standard, atoms = _reread(standard, atoms)
    except (ValueError, RuntimeError, KeyError):
        raise UnreadableError("RDKit cannot standardise it") from None

    if not changes and ("[H]" in smiles or _has_needless_brackets(written, standard, atoms)):
        changes.append("hydrogens made implicit")
    canonical = Chem.MolToSmiles(standard)
    if to_parent or changes:
        return Standard(standard, canonical, atoms, tuple(changes))
    return Standard(written, canonical, list(range(written.GetNumAtoms())), ())


def _parent(molecule: Any, numbers: list[int], changes: list[str]) -> tuple[Any, list[int]]:
    """With the `numbers` of the atoms that remain. What was done is added to `changes`."""
    from rdkit import Chem

    parent, before = Chem.Mol(molecule), Chem.MolToSmiles(molecule)
    for atom, number in zip(_atoms(parent), numbers, strict=True):
        atom.SetIntProp(NUMBER, number)
    changes += [words for words, change in PARENT_STEPS if change(parent)]
    if 0 < parent.GetNumHeavyAtoms() < parent.GetNumAtoms():
        parent = Chem.RemoveAllHs(parent)
    if Chem.MolToSmiles(parent) == before:
        return molecule, numbers
    return _reread(parent, [atom.GetIntProp(NUMBER) for atom in _atoms(parent)])


def without_stereo(molecule: Any) -> Any:
    """A copy that is the same for all stereoisomers."""
    from rdkit import Chem

    flat = Chem.Mol(molecule)
    Chem.RemoveStereochemistry(flat)
    return flat


def _atoms(molecule: Any) -> list[Any]:
    return [molecule.GetAtomWithIdx(index) for index in range(molecule.GetNumAtoms())]


def _has_needless_brackets(written: Any, standard: Any, numbers: list[int]) -> bool:
    """The atom features count only implicit hydrogens, so they would tell [CH3] from C."""
    pairs = zip(_atoms(standard), map(written.GetAtomWithIdx, numbers), strict=True)
    return any(atom.GetNumImplicitHs() > as_written.GetNumImplicitHs() for atom, as_written in pairs)


def _reread(molecule: Any, numbers: list[int]) -> tuple[Any, list[int]]:
    """The molecule as RDKit reads its own canonical SMILES, and `numbers` in the new order of the atoms."""
    from rdkit import Chem

    again = Chem.MolFromSmiles(Chem.MolToSmiles(molecule))
    if again is None or again.GetNumAtoms() != molecule.GetNumAtoms():
        raise ValueError("it does not survive being written")
    order = molecule.GetProp("_smilesAtomOutputOrder").strip("[],").split(",")
    return again, [numbers[int(index)] for index in order]


# Each step changes the molecule in place, and says whether it did.


def _remove_maps(molecule: Any) -> bool:
    mapped = [atom for atom in _atoms(molecule) if atom.HasProp("molAtomMapNumber")]
    for atom in mapped:
        atom.SetAtomMapNum(0)
    return bool(mapped)


def _remove_isotopes(molecule: Any) -> bool:
    labelled = [atom for atom in _atoms(molecule) if atom.GetIsotope()]
    for atom in labelled:
        atom.SetIsotope(0)
    return bool(labelled)


def _remove_salts(molecule: Any) -> bool:
    """Known salts and solvents go first, since one may be larger than the molecule. Of the rest, the largest stays."""
    from rdkit import Chem

    tools = _tools()
    if molecule.HasSubstructMatch(tools.salt_bond):
        tools.metals.DisconnectInPlace(molecule)
    if len(Chem.GetMolFrags(molecule)) == 1 or molecule.HasSubstructMatch(tools.complex_centre):
        return False
    for remover in (tools.known_salts, tools.large_salts):
        # The lists hold some drugs, such as benzoate, whose salts would be left as a bare ion.
        if remover.remove(molecule).HasSubstructMatch(tools.more_than_an_ion):
            remover.removeInPlace(molecule)
    tools.largest.chooseInPlace(molecule)
    Chem.SanitizeMol(molecule)
    return True


def _neutralise(molecule: Any) -> bool:
    """Groups such as nitro and sulfoxide get one spelling, and acids and bases their neutral form."""
    from rdkit import Chem

    def adjust(target: Any) -> None:
        _tools().groups.normalizeInPlace(target)
        _tools().charges.unchargeInPlace(target)
        Chem.SanitizeMol(target)

    trial = Chem.Mol(molecule)
    try:
        adjust(trial)
    except (ValueError, RuntimeError):
        return False
    # Only protons may come and go. On a mesoionic ring, RDKit's rules add hydrogen, which makes another compound.
    if _charges(trial) == _charges(molecule) or _hydrogens_less_charge(trial) != _hydrogens_less_charge(molecule):
        return False
    adjust(molecule)
    return True


def _charges(molecule: Any) -> list[int]:
    return [atom.GetFormalCharge() for atom in _atoms(molecule)]


def _hydrogens_less_charge(molecule: Any) -> int:
    return sum(atom.GetTotalNumHs() - atom.GetFormalCharge() for atom in _atoms(molecule))


PARENT_STEPS = (
    ("isotopes removed", _remove_isotopes),
    ("salt or solvent removed", _remove_salts),
    ("charges normalised", _neutralise),
)


class _Tools:
    def __init__(self) -> None:
        from rdkit import Chem
        from rdkit.Chem.MolStandardize import rdMolStandardize

        self.salt_bond = Chem.MolFromSmarts(f"{SALT_METALS}~[!#6]")
        self.more_than_an_ion = Chem.MolFromSmarts("[#6,!D0]")
        self.metals = rdMolStandardize.MetalDisconnector()
        self.metals.SetMetalNof(self.salt_bond)
        self.metals.SetMetalNon(self.salt_bond)
        self.known_salts = rdMolStandardize.FragmentRemover()
        listing = "\n".join(f"{name}\t{pattern}" for name, pattern in LARGE_SALTS.items())
        self.large_salts = rdMolStandardize.FragmentRemoverFromData(listing)
        by_heavy_atoms: Any = rdMolStandardize.CleanupParameters()
        by_heavy_atoms.preferOrganic = by_heavy_atoms.largestFragmentChooserCountHeavyAtomsOnly = True
        self.largest = rdMolStandardize.LargestFragmentChooser(by_heavy_atoms)
        self.complex_centre = Chem.MolFromSmarts(f"[{COMPLEX_METALS};D0]")
        self.groups = rdMolStandardize.Normalizer()
        self.charges = rdMolStandardize.Uncharger()


_tools = cache(_Tools)

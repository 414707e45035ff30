"""GOOD-HIV: MoleculeNet's HIV screen (Wu et al. 2018), split by scaffold or by size."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import RandomState
from numpy.typing import NDArray

from ..core.catalogue import register_dataset
from ..core.dataset import Dataset
from ..core.errors import InputError
from ..core.source import UNVERIFIED, Provenance, Source
from ..core.splits import groups_of
from ..molecules import ogb
from ..molecules.features import UnreadableError, collect, left_out, parse, to_graph
from ..molecules.sheet import read_sheet
from .protocol import BACKBONE, ENVIRONMENT, OTHER_DOMAINS, PAPER_BUDGET, WEAKER_BIAS, divide_pool

Integers = NDArray[np.int64]
VAL, TEST = -2, -3  # where a molecule goes that is in no training environment
ENVIRONMENTS = 10
# The concept shift's draws, in order: where they go, their bias and their rate.
DRAWS = ((0, 0.95, 0.3), (TEST, 0.95, 0.5), (1, 0.9, 0.6), (2, 0.85, 1.0))
FEATURES = "with DrugOOD's atom and bond features"
COVARIATE = {
    "size": Provenance("another release", f"GOOD's molecules and shifted splits, {FEATURES}"),
    "scaffold": Provenance(
        "a reconstruction",
        f"GOOD's molecules {FEATURES}; about one molecule in a thousand is in another split, since RDKit now spells "
        "some scaffolds differently",
    ),
}
CONCEPT = Provenance("a reconstruction", f"drawn by the rules of Gui et al. 2022, {FEATURES}")


@register_dataset("good-hiv-{scaffold,size}[-concept]", r"good-hiv-(scaffold|size)(-concept)?")
def good_hiv_source(domain: str, concept: str | None, *, data_dir: Path) -> Source:
    """GOOD-HIV, with a covariate shift or a concept shift in the scaffold or the number of atoms."""
    domain, is_concept, raw = domain.lower(), bool(concept), ogb.files_of("hiv")
    checksum = raw.checksum(data_dir)
    provenance = CONCEPT if is_concept else COVARIATE[domain]
    shift = f"validation and test have {'other scaffolds' if domain == 'scaffold' else 'smaller molecules'}"
    return Source(
        name=f"good-hiv-{domain}" + ("-concept" if is_concept else ""),
        label=f"HIV-{domain.title()}" + (" (concept)" if is_concept else ""),
        build=lambda: build(raw.fetch(data_dir), domain, is_concept),
        version=1,
        kind="molecule",
        validation=WEAKER_BIAS if is_concept else OTHER_DOMAINS,
        checksums={raw.name: checksum},
        settings=BACKBONE | {"virtual_node": True, "ratio": 0.8, "attention": "nodes"},
        paper_budget=PAPER_BUDGET,
        provenance=provenance if raw.is_published(checksum) else UNVERIFIED,
        about={
            "shift": f"the {domain} goes with the label in training, and against it in the test" if concept else shift,
            "source": "MoleculeNet (Wu et al. 2018) in OGB's copy, split as by Gui et al. 2022",
            "licence": "none stated with the files",
        },
        lacks=raw.lacks(data_dir),
    )


def build(path: Path, domain: str, is_concept: bool) -> Dataset:
    """Read the molecules from OGB's folder or archive, and split them."""
    with ogb.PARTS.gathered(path) as folder:
        sheet = read_sheet(folder / "mol.csv.gz")
        _, y = ogb.read_labels(sheet, ogb.BINARY)

    def read(smiles: str) -> tuple[dict[str, Any], Any]:
        molecule = parse_leniently(smiles)
        return to_graph(molecule, nearest=True), domain_of(molecule, domain)

    molecules = collect(sheet.smiles, read)
    if molecules.graphs is None:
        raise InputError(f"No molecule of {path} is readable. Get it again.")
    y, rng = y[molecules.kept], RandomState(0)
    domains = [group for _, group in sorted(groups_of(molecules.described).items())]
    if is_concept:
        places = concept_places(domains, y.numpy() == 1, rng)
    else:
        places = covariate_places(domains[::-1] if domain == "size" else domains)

    graphs = molecules.graphs.with_fields(y=y, **{ENVIRONMENT: torch.from_numpy(places)})
    pool, val, test = (graphs.select(np.flatnonzero(among)) for among in (places >= 0, places == VAL, places == TEST))
    val, test = val.only("y", "fingerprint"), test.only("y", "fingerprint")  # they are in no environment
    splits = divide_pool(pool, int(0.15 * len(pool)) if is_concept else int(0.1 * len(graphs)), rng)
    notes = left_out(path.name, {f"row {sheet.lines[row]}": why for row, why in molecules.rejected.items()})
    return Dataset(splits | {"val": val, "test": test}, ogb.BINARY, True, ENVIRONMENT, notes, ("inactive", "active"))


def parse_leniently(smiles: str) -> Any:
    """Also a molecule with a valence that the RDKit of GOOD's day allowed, as seven of this set's are."""
    from rdkit import Chem

    try:
        return parse(smiles)
    except UnreadableError:
        molecule = Chem.MolFromSmiles(smiles, sanitize=False)
        if molecule is None or Chem.MolFromSmiles(smiles) is not None:
            raise
        molecule.UpdatePropertyCache(strict=False)
        if Chem.SanitizeMol(molecule, Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES, catchErrors=True):
            raise
        return molecule


def domain_of(molecule: Any, domain: str) -> str | int:
    """Its number of atoms, or its scaffold, which is ordered as text."""
    from rdkit import Chem

    if domain == "size":
        return molecule.GetNumAtoms()
    scaffold = Chem.MurckoDecompose(molecule)  # RDKit's MurckoScaffoldSmiles would check the valences again
    scaffold.ClearComputedProps()
    scaffold.UpdatePropertyCache(strict=False)
    Chem.GetSymmSSSR(scaffold)
    return Chem.MolToSmiles(scaffold, isomericSmiles=False)


def covariate_places(domains: Sequence[Sequence[int]]) -> Integers:
    """Each molecule's environment, VAL or TEST. Every cut is at the first change of domain from its share on."""
    sizes = np.array([len(domain) for domain in domains])
    starts, total = sizes.cumsum() - sizes, int(sizes.sum())
    in_pool = starts < int(0.8 * total)
    per_environment = max(int(sizes[in_pool].sum()) // ENVIRONMENTS, 1)
    by_domain = np.where(starts < int(0.9 * total), VAL, TEST)
    by_domain[in_pool] = np.minimum(starts[in_pool] // per_environment, ENVIRONMENTS - 1)
    places = np.empty(total, np.int64)
    places[np.concatenate(domains)] = by_domain.repeat(sizes)
    return places


def concept_places(domains: Sequence[Sequence[int]], is_active: NDArray[np.bool_], rng: RandomState) -> Integers:
    """Each molecule's environment, VAL or TEST. The domains of the first half favour actives, but in the test."""
    places = np.full(len(is_active), VAL)
    for place, bias, rate in DRAWS:
        passed = 0
        for domain in map(np.array, domains):
            favours_actives = (passed < len(places) / 2) != (place == TEST)
            passed += len(domain)
            left = domain[places[domain] == VAL]
            is_favoured = is_active[left] == favours_actives
            is_taken = rng.random_sample(len(left)) < rate * np.where(is_favoured, bias, 1 - bias)
            places[left[is_taken]] = place
            if len(set(is_favoured[is_taken])) == 1:  # so that the domain does not give the label away
                places[left[is_favoured != is_favoured[is_taken][0]][:1]] = place
    return places

"""DrugOOD's core curation (Ji et al. 2023), from measurements to labelled and split records."""

from collections.abc import Sequence
from statistics import fmean, median_high
from typing import Any, NamedTuple

import numpy as np

from ..core.splits import groups_of, in_sequence
from .features import parse, rdkit_session, scaffold

Compound = dict[str, Any]


class AssayResult(NamedTuple):
    """One molecule's value in one assay."""

    smiles: str
    value: float  # pChEMBL
    assay: str | int


def merge(measurements: Sequence[AssayResult]) -> list[AssayResult]:
    """One per SMILES, with the mean value and the first assay."""
    return [
        AssayResult(smiles, fmean(measurements[i].value for i in group), measurements[group[0]].assay)
        for smiles, group in groups_of(each.smiles for each in measurements).items()
    ]


def threshold(values: Sequence[float]) -> float:
    """DrugOOD's border between the classes: the median if it lies from 4 to 6, and otherwise 5."""
    middle = median_high(values)
    return middle if 4 <= middle <= 6 else 5.0


def domains(molecules: Sequence[AssayResult], shift: str) -> list[list[int]]:
    """Positions by domain, the largest first: assays by their molecules, scaffolds and sizes by their atoms."""
    if shift == "assay":
        return sorted(groups_of(each.assay for each in molecules).values(), key=len, reverse=True)
    with rdkit_session():
        keys = [_domain(parse(each.smiles), shift) for each in molecules]
    return sorted(groups_of(keys).values(), key=lambda group: keys[group[0]][0], reverse=True)


def _domain(molecule: Any, shift: str) -> tuple[int, str]:
    from rdkit.Chem.Scaffolds.MurckoScaffold import GetScaffoldForMol

    if shift == "size":
        return molecule.GetNumAtoms(), ""
    return GetScaffoldForMol(molecule).GetNumAtoms(), scaffold(molecule, chirality=False)


def curate(measurements: Sequence[AssayResult], shift: str) -> dict[str, list[Compound]]:
    """The `split` of a DrugOOD file. Domains go 60/20/20 to the training side, `ood_val` and `ood_test`."""
    molecules = merge(measurements)
    cut, groups = threshold([each.value for each in molecules]), domains(molecules, shift)
    sides, rng = in_sequence(groups, len(molecules), 0.6, 0.2), np.random.RandomState(0)
    split: dict[str, list[Compound]] = {name: [] for name in ("train", "iid_val", "iid_test", "ood_val", "ood_test")}
    for domain, group in enumerate(groups):
        records = [
            {
                "smiles": smiles,
                "reg_label": value,
                "cls_label": int(value >= cut),
                "assay_id": assay,
                "domain_id": domain,
            }
            for smiles, value, assay in (molecules[i] for i in group)
        ]
        if sides[group[0]] != "train":
            split[f"ood_{sides[group[0]]}"] += records
            continue
        rng.shuffle(records)  # type: ignore[arg-type]
        train, val = len(records) * 3 // 5, len(records) // 5
        split["train"] += records[:train]
        split["iid_val"] += records[train : train + val]
        split["iid_test"] += records[train + val :]
    return split

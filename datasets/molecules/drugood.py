"""The ligand-based affinity sets of DrugOOD (Ji et al. 2023), read from its JSON files without its package."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ..core.catalogue import register_dataset
from ..core.dataset import ID_VAL, Dataset
from ..core.errors import InputError
from ..core.source import PAPER, UNVERIFIED, Provenance, Source, Validation
from ..core.tasks import Classification
from ..storage import raw
from ..storage.raw import RawFile, reading
from . import ki
from .curator import Compound
from .features import BACKBONE, featurise, left_out

OFFICIAL = "https://drive.google.com/drive/folders/19EAVkhJg0AgMx7X-bXGOhD4ENLfxJMWC"
# A third party's copy of the official EC50 and IC50 files, which spares the 1.16 GB archive.
COPY = (
    "https://raw.githubusercontent.com/DanielKim127/A2F-OOD/dca00870bfb27f7661c0eb4ab90ce8d75315feba/data/raw/drugood"
)
MOLEOOD = "https://raw.githubusercontent.com/yangnianzu0515/MoleOOD/5bf49ab3d34779d0dfbeee1261b16b7888650e21/DrugOOD/data/ec50"
CHEMBL_29 = {
    "ec50-assay": "a7e8dd4dfe9f60d7ebcc94ccdaa0c77edb628525978f91e0c82bb1ab61924643",
    "ec50-scaffold": "e8a4a603a74f74d4a4da0438b0546aa76519d1b95b26524914df1e52f99d7761",
    "ec50-size": "47a68d1c2364f2d1a75fea383271c6ba5ca4facdbe17039edc970a6dd160c263",
}
# The official download, as a third party recorded it. These sums have not been checked against the files.
CHEMBL_30 = {
    "ec50-assay": "58b5bbf6f8bf6797b62e01c9680368b7180ee07a59da3dbc5ad410f7f1b0f0b0",
    "ec50-scaffold": "bb33130d64fdc171d12230f97e7ff6eae00f50accafef6babc84eccd85642a67",
    "ec50-size": "fe7d474cb5fa899a684dc0168346edd49820716f40a75b9c7ae4d6dd39014674",
    "ic50-assay": "dd68dfa0d3aae1b23964ffae644e05524d59c423db6057e357b5769a51179eea",
    "ic50-scaffold": "94d42f71dc1c1cd57bfd61a766a7b953e2e167a8445e3c2cb8ddd118a9e5cb30",
    "ic50-size": "8326e3d16c320c3d1a3cb074868deb2c2dae9bf2393a22bf0691b8b97e138802",
    "ki-assay": "42923fa7e92530ab949eaad1ddb26e47857dd06006cc30473ccda6d60c890059",
    "ki-scaffold": "dcc4e300bec0ad1ef6b6d50b997d07b2a40c6971b4e1e12099e8abac751bfad9",
    "ki-size": "446779027ee8814aba7ebded369d565bc9e85a057e657ec2c1be1bae86f7ffa9",
}
OLDER = Provenance("another release", "curated from ChEMBL 29, where DrugOOD's official download is from ChEMBL 30")
SUBSTITUTE = Provenance("a substitute", "other molecules and assays, from ChEMBL 32, split by DrugOOD's rules")
SHIFTED = Validation(None, "has other domains than both training and test")
SPLITS = {"train": "train", "val": "ood_val", "test": "ood_test", "iid_test": "iid_test", ID_VAL: "iid_val"}
ENDPOINTS = {"ec50": "EC50", "ic50": "IC50", "ki": "Ki", "potency": "Potency"}
SHIFTS = {
    "assay": "training has the largest assays, and validation and test have other, smaller ones",
    "scaffold": "training has the largest Murcko scaffolds, and validation and test have smaller ones",
    "size": "training has the largest molecules, and validation and test have smaller ones",
}


@register_dataset("{ec50,ki,ic50,potency}-{assay,scaffold,size}", r"()(ec50|ki|ic50|potency)-(assay|scaffold|size)")
@register_dataset("lbap_NOISE_ENDPOINT_SHIFT", r"lbap_(core|refined|general)_(ec50|ki|ic50|potency)_([a-z_]+)")
def named_source(noise: str, endpoint: str, shift: str, *, data_dir: Path, checksum: str = "") -> Source:
    """A DrugOOD set by its name, such as ec50-assay."""
    noise, endpoint, shift = noise.lower() or "core", endpoint.lower(), shift.lower()
    stem = f"lbap_{noise}_{endpoint}_{shift}"
    name, label = stem, stem
    if noise == "core" and shift in SHIFTS:
        name, label = f"{endpoint}-{shift}", f"{ENDPOINTS[endpoint]}-{shift.title()}"
    file = _file(name, f"{stem}.json", checksum)
    checksum = checksum or file.checksum(data_dir)

    def build() -> Dataset:
        if not file.checksum(data_dir):
            raise InputError(
                f"{name} needs {file.name}. Get it from drugood_all.zip at {OFFICIAL} and put it in {data_dir}."
            )
        return read(file.fetch_copy(data_dir, checksum))

    source = replace(_source(name, label, shift, checksum, build), lacks=file.lacks(data_dir))
    return _substitute(source, shift, data_dir) if name.startswith("ki-") and source.lacks else source


def _file(name: str, file_name: str, checksum: str) -> RawFile:
    """The official release, unless `checksum` is that of the older one. One without a checksum cannot be fetched."""
    if checksum == CHEMBL_29.get(name):
        return RawFile(file_name, f"{MOLEOOD}/{file_name}", checksum)
    return RawFile(file_name, f"{COPY}/{file_name}", "" if name.startswith("ki-") else CHEMBL_30.get(name, ""))


@register_dataset("FILE.json", r"(.+\.json(?:\.gz)?)")
def file_source(name: str) -> Source:
    """A DrugOOD set from the user's own JSON file."""
    path = Path(name).expanduser().absolute()
    stem = path.name.partition(".json")[0]
    return _source(stem.lower(), stem, stem.lower().rpartition("_")[2], raw.checksum(path), lambda: read(path))


def _source(name: str, label: str, shift: str, sha256: str, build: Any) -> Source:
    return Source(
        name,
        label,
        build,
        version=1,
        validation=SHIFTED,
        revision=1,
        kind="molecule",
        checksums={"json": sha256},
        settings=BACKBONE | {"classifier_input": "embeddings" if shift in ("scaffold", "size") else "features"},
        provenance={CHEMBL_29.get(name): OLDER, CHEMBL_30.get(name): PAPER}.get(sha256, UNVERIFIED),
        about={
            "shift": SHIFTS.get(shift, f"by {shift}"),
            "source": "measurements from ChEMBL (EMBL-EBI), labelled and split by the DrugOOD curator (Ji et al. 2023)",
            "licence": "CC BY-SA 3.0",
        },
    )


def _substitute(source: Source, shift: str, data_dir: Path) -> Source:
    def build() -> Dataset:
        archive = ki.ARCHIVE.fetch(data_dir)
        split, notes = ki.substitute(archive, shift)
        return from_records(split, archive, notes)

    return replace(
        source,
        build=build,
        checksums={"chembl32": ki.ARCHIVE.checksum(data_dir)},
        provenance=SUBSTITUTE,
        about={**source.about, "source": "ChEMBL 32 (EMBL-EBI), exported by Landrum and Riniker 2024, curated here"},
        lacks=ki.ARCHIVE.lacks(data_dir),
    )


def read(path: Path) -> Dataset:
    """The splits of a DrugOOD file."""
    with reading(path) as file:
        try:
            content = json.load(file)
        except ValueError as error:
            raise InputError(f"{path} is cut short or is not JSON ({error}). Get it again.") from None
    split = content.get("split") if isinstance(content, dict) else None
    if not isinstance(split, dict):
        raise InputError(f"{path} has no key 'split'. Give one of DrugOOD's lbap_*.json files.")
    return from_records(split, path)


def from_records(split: dict[str, list[Compound]], path: Path, notes: tuple[str, ...] = ()) -> Dataset:
    """A data set from DrugOOD's splits. Unreadable molecules are left out and noted."""
    splits, rejected = {}, dict[str, str]()
    for name, theirs in SPLITS.items():
        if name == ID_VAL and len({record["cls_label"] for record in _optional(split, theirs, path)}) < 2:
            continue
        records = _checked(split, theirs, path)
        molecules = featurise([record["smiles"].strip() for record in records])
        rejected |= {f"{theirs} record {position + 1}": why for position, why in molecules.rejected.items()}
        if molecules.graphs is None:
            raise InputError(f"The split {theirs!r} of {path} has no readable molecule. Get the file again.")
        y, domain = torch.tensor([(records[i]["cls_label"], records[i]["domain_id"]) for i in molecules.kept]).long().T
        splits[name] = molecules.graphs.with_fields(y=y.contiguous(), domain=domain.contiguous())
    notes += left_out(path.name, rejected)
    return Dataset(splits, Classification(2, "roc-auc"), True, "domain", notes, classes=("inactive", "active"))


def _optional(split: dict[str, list[Compound]], name: str, path: Path) -> list[Compound]:
    return _checked(split, name, path) if name in split else []


def _checked(split: dict[str, list[Compound]], name: str, path: Path) -> list[Compound]:
    if not isinstance(split.get(name), list):
        raise InputError(f"{path} has no split {name!r}. Give one of DrugOOD's lbap_*.json files.")
    rules = {
        "smiles": lambda value: isinstance(value, str),
        "cls_label": lambda value: value in (0, 1),
        "domain_id": lambda value: isinstance(value, int),
    }
    for number, record in enumerate(split[name], 1):
        for key, is_valid in rules.items():
            if not (isinstance(record, dict) and is_valid(record.get(key))):
                raise InputError(f"In {path}, {name} record {number} has no valid {key!r}: {record}. Correct it.")
    return split[name]

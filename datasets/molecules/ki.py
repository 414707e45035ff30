"""A substitute for DrugOOD's Ki sets, from the ChEMBL 32 export of Landrum and Riniker 2024."""

import gzip
import hashlib
import io
import tarfile
from pathlib import Path

from ..core.errors import InputError
from ..storage.raw import RawFile, reading
from .curator import AssayResult, Compound, curate
from .features import UnreadableError, left_out, parse, rdkit_session, to_graph

COMMIT = "ad82d12bdc5a10b20e5a294c6be4478221339ac7"
LEAST_COMPOUNDS = 35  # per assay: this gives about as many molecules as DrugOOD's Ki sets have
COLUMNS = ["assay_chembl_id", "compound_chembl_id", "canonical_smiles", "pchembl_value"]


def _tables(archive: Path) -> dict[str, bytes]:
    """The Ki tables by name, from an archive of them or of their whole repository."""
    tables = {}
    with reading(archive), tarfile.open(archive) as opened:
        for member in opened:
            path, name = Path(member.name), Path(member.name).name.removesuffix(".gz")
            if member.isfile() and name.endswith(".Ki.csv") and (file := opened.extractfile(member)):
                tables[name] = gzip.decompress(file.read()) if path.suffix == ".gz" else file.read()
    return dict(sorted(tables.items()))


def _tables_checksum(archive: Path) -> str:
    """Of the tables alone, since the bytes of an archive that GitHub makes may change."""
    return hashlib.sha256(b"".join(_tables(archive).values())).hexdigest()


ARCHIVE = RawFile(
    f"overlapping_assays-{COMMIT}.tar.gz",
    f"https://github.com/rinikerlab/overlapping_assays/archive/{COMMIT}.tar.gz",
    "1999979c7a6f6ce37e844e8968b139ee91af8c3e3780ceecc584764a33f1c085",
    aliases=("chembl32_ki_max_curation.tar.xz",),
    measure=_tables_checksum,
)


def substitute(archive: Path, shift: str) -> tuple[dict[str, list[Compound]], tuple[str, ...]]:
    """The curated split, and a note on any molecules left out."""
    import pandas as pd

    frames = []
    for name, content in _tables(archive).items():
        try:
            frames.append(pd.read_csv(io.BytesIO(content), usecols=COLUMNS, dtype={"pchembl_value": float}))
        except ValueError as error:
            raise InputError(f"Cannot read {name} in {archive} ({error}). Get the archive again.") from None
        if len(gaps := frames[-1].index[frames[-1].isna().any(axis=1)]):
            raise InputError(f"Line {gaps[0] + 2} of {name} in {archive} has an empty field. Get the archive again.")
    if not frames:
        raise InputError(f"{archive} holds no Ki tables. Get it again from {ARCHIVE.url}.")
    rows = pd.concat(frames).drop_duplicates().sort_values(COLUMNS[:2], kind="stable")
    rows = rows[rows.groupby("assay_chembl_id").compound_chembl_id.transform("nunique") >= LEAST_COMPOUNDS]

    rejected = {}
    with rdkit_session():
        for compound, smiles in rows.drop_duplicates("canonical_smiles")[COLUMNS[1:3]].to_numpy():
            try:
                to_graph(parse(smiles))
            except UnreadableError as reason:
                rejected[smiles] = compound, f"{reason} ({smiles!r})"
    rows = rows[~rows.canonical_smiles.isin(rejected)]
    measurements = list(map(AssayResult, rows.canonical_smiles, rows.pchembl_value, rows.assay_chembl_id))
    return curate(measurements, shift), left_out(archive.name, dict(rejected.values()))

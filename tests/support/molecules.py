"""Made-up molecules with a label that can be learnt: those with chlorine are active."""

from itertools import product

RINGS = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "c1ccoc1", "C1CCNCC1", "c1ccsc1", "C1CCOC1", "C1CC1"]


def molecules():
    """(SMILES, label) for 160 molecules of 40 scaffolds, with both labels in each scaffold."""
    scaffolds = [f"{ring}{'C' * link}C2CCC2" for ring, link in product(RINGS, range(5))]
    return [(tail + core, int("Cl" in tail)) for core in scaffolds for tail in ("Cl", "O", "ClCC", "NCC")]


def sheet(path, header="smiles,label", row="{smiles},{y}", extra=()):
    lines = [row.format(smiles=smiles, y=y, n=n) for n, (smiles, y) in enumerate(molecules())]
    path.write_text("\n".join([header, *lines, *extra]) + "\n", encoding="utf-8")
    return path

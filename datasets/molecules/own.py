"""A chemist's own molecules: a sheet of SMILES and labels, or an OGB folder."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from ..catalogue import register_dataset
from ..dataset import Dataset
from ..errors import InputError, unknown
from ..raw import checksum, reading
from ..source import Source
from ..splits import NAMES, at_random, by_group_size, by_order, divide, groups_of
from ..tasks import Classification
from . import columns
from .features import BACKBONE, featurise, left_out, scaffold
from .sheet import Sheet, plain, read_sheet, require_small

SHEET = r"(.+\.(?:csv|tsv|txt)(?:\.gz)?)"
SPLITS = ("scaffold", "size", "random", "ordered:COLUMN", "domain:COLUMN", "column:COLUMN")


@dataclass(frozen=True)
class Options:
    smiles_column: str | None = None
    label_column: str | None = None
    positive: str | None = None
    threshold: float | None = None
    active: str | None = None
    split: str = "scaffold"

    def __post_init__(self) -> None:
        if self.rule + ":COLUMN" * bool(self.split_column) not in SPLITS:
            raise unknown("split", self.split, SPLITS)
        if self.threshold is not None and not (
            isinstance(self.threshold, int | float) and math.isfinite(self.threshold)
        ):
            raise InputError(f"The threshold {self.threshold!r} is not a number. Give one such as 6.5.")
        if self.active not in ((None,) if self.threshold is None else ("above", "below")):
            raise InputError("A threshold needs its direction. Give both --threshold and --active above or below.")
        if self.threshold is not None and self.positive is not None:
            raise InputError("--positive is for classes and --threshold for measurements. Give only one.")

    @property
    def rule(self) -> str:
        return self.split.partition(":")[0].strip().lower()

    @property
    def split_column(self) -> str:
        return self.split.partition(":")[2].strip()


@register_dataset("FILE.csv", SHEET)
def sheet_source(
    name: str,
    *,
    smiles_column: str | None = None,
    label_column: str | None = None,
    positive: str | None = None,
    threshold: float | None = None,
    active: str | None = None,
    split: str = "scaffold",
) -> Source:
    path, options = (
        Path(name).expanduser().absolute(),
        Options(smiles_column, label_column, positive, threshold, active, split),
    )
    require_small(path)
    return _source(
        path.name, options, {"sheet": checksum(path)}, lambda: build(read_sheet(path, smiles_column), options)
    )


def ogb_source(folder: Path, split: str, label_column: str | None) -> Source:
    """With the folder's own scaffold split, unless another is asked for."""
    options, sheet_file = Options(label_column=label_column, split=split), folder / "mapping" / "mol.csv.gz"
    given = [folder / "split" / "scaffold" / f"{name}.csv.gz" for name in ("train", "valid", "test")]
    given *= options.rule == "scaffold"

    def build_folder() -> Dataset:
        sheet = read_sheet(sheet_file)
        return build(sheet, options, ogb_split(given, len(sheet.rows)) if given else None)

    checksums = {file.name: checksum(file) for file in (sheet_file, *given)}
    return _source(folder.resolve().name, options, checksums, build_folder)


def _source(label: str, options: Options, checksums: dict[str, str], build: Any) -> Source:
    about = {"shift": f"split by {options.split}"}
    return Source(label.lower(), label, build, 1, "molecule", asdict(options), checksums, BACKBONE, about=about)


def ogb_split(files: Sequence[Path], rows: int) -> list[str | None]:
    """Each row's split, from the three files that list the rows of each."""
    names: list[str | None] = [None] * rows
    for name, path in zip(NAMES, files, strict=True):
        with reading(path) as file:
            for line, word in enumerate(file.read().split(), 1):
                if not word.isdigit() or int(word) >= rows or names[int(word)]:
                    raise InputError(f"Line {line} of {path} is not an unused row number below {rows}. Get it again.")
                names[int(word)] = name
    if None in names:  # a row that was added would shift the numbers of all below it
        raise InputError(
            f"{files[0]} and its two siblings leave out {names.count(None)} of the {rows} rows. Get them again."
        )
    return names


def build(sheet: Sheet, options: Options, given_split: list[str | None] | None = None) -> Dataset:
    from rdkit.Chem import MolToSmiles

    label_column = options.label_column or columns.guess_label_column(sheet, options.split_column)
    if options.threshold is None:
        labels, classes = columns.class_labels(sheet, label_column, options.positive)
    else:
        labels, classes = columns.threshold_labels(sheet, label_column, options.threshold, options.active == "above")
    rule, keys = ("column", given_split) if given_split else (options.rule, _split_keys(sheet, options))

    cells, smiles = sheet.column(label_column), sheet.smiles
    rejected = {
        row: f"no class follows from {label_column} = {cells[row]!r}" for row, y in enumerate(labels) if y is None
    }
    rejected |= {row: "it has no value to split by" for row, key in enumerate(keys) if key is None}
    usable = [row for row in range(len(labels)) if row not in rejected]
    molecules = featurise(
        [smiles[row] for row in usable], lambda m: (MolToSmiles(m), rule == "scaffold" and scaffold(m, chirality=True))
    )
    rejected |= {usable[position]: reason for position, reason in molecules.rejected.items()}
    if molecules.graphs is None:
        first = min(rejected)
        raise InputError(
            f"No row of {sheet.path} is usable. Correct it; in row {sheet.lines[first]}: {rejected[first]}."
        )
    rows, (canonical, scaffolds) = [usable[i] for i in molecules.kept], zip(*molecules.described, strict=True)

    lines, own_keys = [sheet.lines[row] for row in rows], [keys[row] for row in rows]
    graphs = molecules.graphs.with_fields(y=torch.tensor([labels[row] for row in rows]), row=torch.tensor(lines))
    if rule == "domain":
        number = {key: place for place, key in enumerate(dict.fromkeys(own_keys))}
        graphs = graphs.with_fields(domain=torch.tensor([number[key] for key in own_keys]))
    rules: dict[str, Callable[[], Sequence[Any]]] = {
        "scaffold": lambda: by_group_size(scaffolds),
        "size": lambda: by_order((-graphs.node_counts).tolist()),
        "random": lambda: at_random(len(rows)),
        "ordered": lambda: by_order(own_keys),
        "domain": lambda: by_group_size(own_keys),
        "column": lambda: own_keys,
    }
    names = rules[rule]()
    notes = left_out(sheet.path.name, {f"row {sheet.lines[row]}": rejected[row] for row in sorted(rejected)})
    notes += _on_both_sides(canonical, names, lines, sheet.path)
    task = Classification(len(classes), "roc-auc" if len(classes) == 2 else "accuracy")
    return Dataset(divide(graphs, names), task, True, "domain" if rule == "domain" else None, notes, classes)


def _split_keys(sheet: Sheet, options: Options) -> list[Any]:
    """What the split's column says of each row, and None where it says nothing."""
    if options.rule == "ordered":
        return columns.ordered_values(sheet, options.split_column)
    if options.rule == "column":
        return columns.split_names(sheet, options.split_column)
    if options.rule == "domain":
        return [None if columns.is_empty(cell) else plain(cell) for cell in sheet.column(options.split_column)]
    return [""] * len(sheet.rows)


def _on_both_sides(canonical: Sequence[str], names: Sequence[str], lines: Sequence[int], path: Path) -> tuple[str, ...]:
    shared = [
        f"\n  {smiles}: " + ", ".join(f"row {lines[i]} ({names[i]})" for i in group)
        for smiles, group in groups_of(canonical).items()
        if len({names[i] for i in group}) > 1
    ]
    count = f"{len(shared)} molecule{'s' * (len(shared) > 1)} of {path.name}"
    return (f"{count} on both sides of the split, which flatters the scores:{''.join(shared)}",) if shared else ()

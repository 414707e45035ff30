"""`predict`, `explain` and `models`. Each returns the exit code."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...datasets import InputError
from ...datasets.storage.files import require_writable, write_csv
from ...datasets.text.vectors import bert_on
from .. import plugins
from ..apply.candidates import candidates, listing
from ..apply.explain import weight_rows
from ..apply.inputs import Inputs, read_inputs
from ..apply.model import Model, load_model
from ..apply.predict import prediction_rows
from ..execution.hardware import find_devices, keep_freed_memory
from ..execution.scheduler import MOST_LISTED
from ..outputs import first_line, not_ours, replacing
from ..records.sharing import find_reusable


def predict(args: Namespace) -> int:
    """`sugarbench predict FILE`."""
    if args.to.suffix.lower() in (".xls", ".xlsx", ".sdf", ".smi", ".tsv", ".gz", ".zip"):
        raise InputError(f"Predictions are written as CSV, which {args.to.name!r} does not say. End --to in .csv.")
    old_files = _own_sheet(args.to, args)
    rows = prediction_rows(*_open(args, explains=False))
    with replacing(args.to.parent, old_files) as folder:
        unreadable = _write(folder / args.to.name, rows)
    _announce(args.to, unreadable)
    return 0


def explain(args: Namespace) -> int:
    """`sugarbench explain FILE`."""
    sheet = args.to / "weights.csv"
    old_files = _own_sheet(sheet, args)
    pictures = sorted(file for file in args.to.glob("row-*.png") if file.stem.removeprefix("row-").isdecimal())
    if pictures and not old_files:
        raise not_ours(pictures[0], "--to")
    model, inputs = _open(args, explains=True)
    with replacing(args.to, old_files + pictures) as folder:
        unreadable = _write(folder / sheet.name, weight_rows(model, inputs, folder, args.pictures))
    _announce(sheet, unreadable)
    more = f", of the first {args.pictures} only (see --pictures)" if inputs.count > args.pictures else ""
    print(f"The pictures are {args.to / 'row-N.png'}{more}")
    return 0


def models(args: Namespace) -> int:
    """`sugarbench models`."""
    plugins.load(args.plugin)
    found = candidates(find_reusable(str(args.out)))
    print(listing(found) if found else f"No model has been trained in {args.out}.")
    return 0


def _own_sheet(path: Path, args: Namespace) -> list[Path]:
    """The file that an earlier call wrote to `path`, if there is one."""
    if path.is_dir() or path.resolve() == Path(args.input).expanduser().resolve():
        raise InputError(f"Cannot write to {str(path)!r}, which is a folder or the input. Choose another --to.")
    require_writable(path.parent, "Choose another --to.")
    if not path.exists() or not path.stat().st_size:
        return []
    header = first_line(path)
    if not (header.startswith("row,") and header.endswith(",problem")):
        raise not_ours(path, "--to")
    return [path]


def _open(args: Namespace, explains: bool) -> tuple[Model, Inputs]:
    keep_freed_memory()
    device = find_devices(args.device)[0]
    model = load_model(args.model or args.method, args.out, args.dataset, args.seed, device, args.plugin, explains)
    with bert_on(device):
        return model, read_inputs(args.input, model.standardised, args.smiles_column, args.worksheet, args.data_dir)


def _write(path: Path, rows: Iterator[list[Any]]) -> list[str]:
    """A row's first cell is its number, and its last says why it could not be read. Returns those reasons."""
    unreadable = []

    def noting() -> Iterator[list[Any]]:
        yield next(rows)
        for row in rows:
            if row[-1]:
                unreadable.append(f"\n  row {row[0]}: {row[-1]}")
            yield row

    write_csv(path, noting())
    return unreadable


def _announce(path: Path, unreadable: list[str]) -> None:
    print(f"Wrote {path}")
    if unreadable:
        first = "".join(unreadable[:MOST_LISTED]) + ("\n  …" if len(unreadable) > MOST_LISTED else "")
        print(f"{len(unreadable)} unreadable, marked in the column 'problem':{first}", file=sys.stderr)

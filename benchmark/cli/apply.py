"""`predict` and `explain`. Each returns the exit code."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...datasets import InputError
from ...datasets.files import require_writable, write_csv
from .. import plugins
from ..apply.explain import weight_rows
from ..apply.inputs import Inputs, read_inputs
from ..apply.model import Model, load_model
from ..apply.predict import prediction_rows
from ..machine import find_devices, keep_freed_memory


def predict(args: Namespace) -> int:
    _write(args.to, prediction_rows(*_open(args, args.to)))
    return 0


def explain(args: Namespace) -> int:
    model, inputs = _open(args, args.to / "weights.csv")
    _write(args.to / "weights.csv", weight_rows(model, inputs, args.to, args.pictures))
    more = f", of the first {args.pictures} only (see --pictures)" * (inputs.count > args.pictures)
    print(f"The pictures are {args.to / 'row-N.png'}{more}")
    return 0


def _open(args: Namespace, target: Path) -> tuple[Model, Inputs]:
    if target.is_dir() or target.resolve() == Path(args.input).expanduser().resolve():
        raise InputError(f"Cannot write to {str(target)!r}, which is a folder or the input. Choose another --to.")
    require_writable(target.parent, "Choose another --to.")
    plugins.load(args.plugin)
    keep_freed_memory()
    model = load_model(args.method, args.out, args.dataset, args.seed, find_devices(args.device)[0])
    return model, read_inputs(args.input, args.smiles_column, args.data_dir)


def _write(path: Path, rows: Iterator[list[Any]]) -> None:
    """A row's first cell is its number, and its last says why it could not be read."""
    unreadable = []

    def noting() -> Iterator[list[Any]]:
        yield next(rows)
        for row in rows:
            if row[-1]:
                unreadable.append(f"\n  row {row[0]}: {row[-1]}")
            yield row

    write_csv(path, noting())
    print(f"Wrote {path}")
    if unreadable:
        print(f"{len(unreadable)} unreadable, marked in the column 'problem':{''.join(unreadable)}", file=sys.stderr)

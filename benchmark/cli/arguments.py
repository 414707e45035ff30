"""The options of the command and of its subcommands."""

import re
import time
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from ..planning.profiles import DEFAULT_OUT, DEFAULT_TRIALS, PROFILES

SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
DATA_OPTIONS: dict[str, dict[str, Any]] = {
    "smiles_column": {"metavar": "NAME", "help": "default: the one named smiles, or nearly so"},
    "worksheet": {"metavar": "NAME", "help": "of an Excel file, if several hold molecules"},
    "where": {"metavar": "COL=VALUE", "nargs": "+", "action": "extend", "help": "use only the rows with these values"},
    "label_column": {
        "metavar": "NAME",
        "nargs": "+",
        "action": "extend",
        "help": "one, several or all (default: the one named label, class or activity, or the only other)",
    },
    "task": {"choices": ("classification", "regression"), "type": str.lower, "help": "where the labels leave it open"},
    "positive": {"metavar": "LABEL", "help": "the positive class; all others are negative"},
    "threshold": {"metavar": "X", "type": float, "help": "makes classes of a numeric label, with --active"},
    "active": {
        "choices": ("above", "below"),
        "type": str.lower,
        "help": "the threshold's active side, itself included",
    },
    "unit": {
        "metavar": "UNIT",
        "help": "of the threshold and the measurements, such as nM (default: the file's commonest)",
    },
    "standardise": {"action": BooleanOptionalAction, "help": "remove salts, solvents and charges (default: yes)"},
    "split": {
        "metavar": "RULE",
        "help": "scaffold (default), ogb-scaffold, size, random, ordered:COL, domain:COL or column:COL",
    },
}


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}. See {self.prog} --help.\n")


def parse(argv: list[str]) -> Namespace:
    """`command` is the function to run, as "module.function" in this package, and `began` is the time now."""
    if argv and argv[0] in SUBCOMMANDS:
        command, summary, add_arguments = SUBCOMMANDS[argv[0]]
        parser = _Parser(prog=f"sugarbench {argv[0]}", description=summary)
        add_arguments(parser)
        return parser.parse_args(argv[1:], Namespace(command=command, began=time.time()))
    others = "\n".join(f"  sugarbench {name:9} {summary}" for name, (_, summary, _) in SUBCOMMANDS.items())
    description = "Train graph OOD methods under one protocol, and write their tables."
    parser = _Parser(prog="sugarbench", description=description, epilog=f"other commands:\n{others}")
    _table(parser)
    _modes(parser)
    args = parser.parse_args(argv, Namespace(began=time.time()))
    if not (args.table or args.figure or args.datasets or args.list):
        parser.error("say what to make, such as --table 1 --profile quick")
    if (args.trials or args.search) and not args.tune:
        parser.error(f"--{'trials' if args.trials else 'search'} only applies with --tune")
    if args.workers and args.slurm is not None:
        parser.error("--workers does not apply with --slurm; use --slurm array_parallelism=N")
    if args.time_limit and args.slurm is not None:
        parser.error("--time-limit does not apply with --slurm; use --slurm time=MINUTES")
    args.command = "listing.show" if args.list else "tables.make"
    return args


def data_options(args: Namespace) -> dict[str, Any]:
    """The options of a user's file that were given."""
    return {name: getattr(args, name) for name in DATA_OPTIONS if getattr(args, name) is not None}


def _table(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("what to make")
    add, either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    either("--figure", metavar="N", help="3, 4, 5, 6, 3-paper or 4-paper, as PNG and PDF")
    either("--table", metavar="NAME", help="1, 2, another name that --list shows, all, or FILE.toml")
    add(
        "--profile", type=str.lower, choices=PROFILES, help="the budget (default: the table's; for 1 and 2 it is paper)"
    )
    add("--methods", metavar="NAME", help="these rows, in place of the table's", **SEVERAL)
    add("--add", metavar="NAME", help="these rows, after the table's", **SEVERAL)
    add("--datasets", metavar="NAME", help="these columns: names, files of molecules, or OGB or TU folders", **SEVERAL)
    add("--seeds", metavar="N", type=_at_least(0), help="these seeds, in place of the profile's", **SEVERAL)
    add("--set", metavar="KEY=VALUE", type=_assignment, help="settings, such as epochs=5 or ciga.alpha=2", **SEVERAL)
    add("--settings", metavar="FILE", type=_path, help="settings from a TOML file, such as the one --tune writes")
    add("--untuned", action="store_true", help="the methods' own defaults, not the settings shipped for the profile")
    add("--select", type=str.lower, choices=("val", "id", "last"), help="how epochs are chosen (default: val)")
    add(
        "--measures",
        metavar="NAME",
        type=str.lower,
        help="these, in place of the table's, such as worst_group",
        **SEVERAL,
    )
    _plugin(add)
    _own_data(parser)
    add = parser.add_argument_group("where").add_argument
    _out(add, "for tables and records")
    _data_dir(add)
    add("--reuse", metavar="DIR", help="also accept records from DIR or FILE.tar.gz, or the 'shipped' ones", **SEVERAL)
    add("--device", default="auto", help="auto (default), cpu, cuda, or a list such as cuda:0,cuda:1")
    add("--workers", metavar="N", type=_at_least(1), help="processes in all (default: one per core, up to 4 per GPU)")
    add(
        "--stack",
        metavar="N",
        type=_at_least(1),
        help="train at most N jobs as one; 1 is off (default: as many as pay)",
    )
    add("--tensorboard", action="store_true", help="write each epoch's losses and scores to OUT/tensorboard")
    add("--time-limit", metavar="MINUTES", type=_minutes, help="stop by then; the same command carries on")
    add(
        "--slurm",
        metavar="KEY=VALUE",
        type=_assignment,
        nargs="*",
        action="extend",
        help="submit with these sbatch options",
    )


def _modes(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("instead of training the table")
    either = group.add_mutually_exclusive_group()
    either.add_argument("--dry-run", action="store_true", help="count the missing jobs and estimate their time")
    either.add_argument("--report-only", action="store_true", help="rebuild the files from the records")
    either.add_argument("--list", action="store_true", help="show methods, read-outs, data sets and settings")
    group.add_argument("--tune", action="store_true", help="try settings for every method; writes OUT/tuned.toml")
    group.add_argument("--trials", metavar="N", type=_at_least(1), help=f"for --tune (default: {DEFAULT_TRIALS})")
    group.add_argument(
        "--search", metavar="NAME", type=str.lower, help="more for --tune to try, such as pooling", **SEVERAL
    )


def _own_data(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("your own data")
    for name, options in DATA_OPTIONS.items():
        group.add_argument(f"--{name.replace('_', '-')}", **options)


def _plugin(add: Callable[..., Any]) -> None:
    add("--plugin", metavar="FILE.py", type=_path, help="load methods, data sets and more from a file", **SEVERAL)


def _out(add: Callable[..., Any], purpose: str) -> None:
    add("--out", metavar="DIR", type=_path, default=DEFAULT_OUT, help=f"{purpose} (default: %(default)s)")


def _data_dir(add: Callable[..., Any]) -> None:
    add("--data-dir", metavar="DIR", type=_path, help="raw data (default: $SUGARBENCH_DATA, or else the cache)")


def _data(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="WORD", help="list (default), describe NAME …, or prepare NAME …")
    _data_dir(parser.add_argument)
    parser.add_argument("--device", default="auto", help="for the text sets' word vectors: auto (default), cpu or cuda")
    _plugin(parser.add_argument)
    _own_data(parser)


def _check(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE.py", type=_path, help="a file that registers methods or pools")


def _one_row(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a method or row")
    _table(parser)


def _apply(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="FILE", help="a CSV, Excel, SDF or .smi file, or a data set's name for its test graphs")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--method", metavar="NAME", help="a row of the last table (default: the one that validates best)")
    either("--model", metavar="NAME", help="any trained model, by the name that `sugarbench models` lists")
    _out(add, "the run's folder")
    add("--dataset", metavar="NAME", help="what it was trained on, if the run has several")
    add("--seed", metavar="N", type=_at_least(0), help="default: the run's first")
    add("--smiles-column", **DATA_OPTIONS["smiles_column"])
    add("--worksheet", **DATA_OPTIONS["worksheet"])
    add("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    _data_dir(add)
    _plugin(add)


def _predict(parser: ArgumentParser) -> None:
    _apply(parser)
    parser.add_argument("--to", metavar="FILE", type=_path, default="predictions.csv", help="default: %(default)s")


def _explain(parser: ArgumentParser) -> None:
    _apply(parser)
    add = parser.add_argument
    add("--to", metavar="DIR", type=_path, default="explanations", help="default: %(default)s")
    add("--pictures", metavar="N", type=_at_least(0), default=100, help="draw at most so many (default: %(default)s)")


def _models(parser: ArgumentParser) -> None:
    _out(parser.add_argument, "the run's folder")
    _plugin(parser.add_argument)


def _export(parser: ArgumentParser) -> None:
    parser.add_argument("target", metavar="DIR", type=_path, help="a folder or FILE.tar.gz, which --reuse reads")
    _out(parser.add_argument, "the run's folder")


def _speed(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="the cases to time (default: all on generated data)")
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    add("--rounds", metavar="N", type=_at_least(1), default=5, help="interleaved rounds (default: %(default)s)")
    add("--graphs", metavar="N", type=_at_least(32), default=0, help="training graphs (default: all)")
    _data_dir(add)


SUBCOMMANDS: dict[str, tuple[str, str, Callable[[ArgumentParser], None]]] = {
    "data": ("data.data", "list, describe, or download and prepare data sets", _data),
    "check": ("tools.check", "test the methods in a file for the usual faults", _check),
    "compare": ("tables.compare", "say where a method is ahead or behind by more than seed noise", _one_row),
    "settings": ("tables.settings", "show each setting of a method in a table, and where it came from", _one_row),
    "predict": ("apply.predict", "apply a trained run to new molecules", _predict),
    "explain": ("apply.explain", "draw and write the edge weights of a trained run", _explain),
    "models": ("apply.models", "list the trained models that predict and explain can use", _models),
    "export": ("tools.export", "copy a run's records, without weights, to a folder or an archive", _export),
    "speed": ("tools.speed", "time our training against a plain PyG loop", _speed),
}


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"{text!r} must be a whole number, {least} or more")
        return int(text)

    return whole_number


def _minutes(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or not float(text):
        raise ArgumentTypeError(f"{text!r} must be a number of minutes above 0, such as 9.5")
    return float(text)


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals and value):
        raise ArgumentTypeError(f"{text!r} must be KEY=VALUE without spaces, such as epochs=5")
    return key, value.strip()


def _path(text: str) -> Path:
    return Path(text).expanduser()

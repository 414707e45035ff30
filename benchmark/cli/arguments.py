"""The options of the command and of its subcommands."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from ..profiles import DEFAULT_TRIALS, PROFILES

DEFAULT_OUT = Path("results/runs")


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}. See {self.prog} --help.\n")


def parse(argv: list[str]) -> Namespace:
    if argv and argv[0] in SUBCOMMANDS:
        summary, add_arguments = SUBCOMMANDS[argv[0]]
        parser: ArgumentParser = _Parser(prog=f"sugarbench {argv[0]}", description=summary)
        add_arguments(parser)
        return parser.parse_args(argv[1:], Namespace(command=argv[0]))
    parser = _table_parser()
    args = parser.parse_args(argv)
    if not (args.table or args.list):
        parser.error("say what to make, such as --table 1 --profile quick")
    if args.trials and not args.tune:
        parser.error("--trials only applies with --tune")
    args.command = "show_registry" if args.list else "tables"
    return args


def _table_parser() -> ArgumentParser:
    parser = _Parser(
        prog="sugarbench",
        description="Train graph OOD methods under one protocol, and write their tables.",
        epilog="other commands:\n"
        + "\n".join(f"  sugarbench {name:9} {text}" for name, (text, _) in SUBCOMMANDS.items()),
    )
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add = parser.add_argument_group("what to make").add_argument
    add("--table", metavar="NAME", help="1, controls, subgraphs, all, or FILE.toml")
    add("--profile", type=str.lower, choices=PROFILES, help="the budget (default: paper, which takes hours on a CPU)")
    add("--methods", metavar="NAME", help="these rows, in place of the table's", **several)
    add("--datasets", metavar="NAME", help="these columns, in place of the table's", **several)
    add("--seeds", metavar="N", type=_at_least(0), help="these seeds, in place of the profile's", **several)
    add("--set", metavar="KEY=VALUE", type=_assignment, help="settings, such as epochs=5 or ciga.alpha=2", **several)
    add("--settings", metavar="FILE", type=_path, help="settings from a TOML file, such as the one --tune writes")
    add("--plugin", metavar="FILE.py", type=_path, help="load methods or data sets from a file", **several)
    add = parser.add_argument_group("where").add_argument
    add("--out", metavar="DIR", type=_path, default=DEFAULT_OUT, help="for tables and records (default: %(default)s)")
    add("--data-dir", metavar="DIR", type=_path, help="raw data (default: $SUGARBENCH_DATA, or else ./data)")
    add("--reuse", metavar="DIR", help="also accept records from DIR, or the 'shipped' ones", **several)
    add("--device", default="auto", help="auto (default), cpu, cuda, or a list such as cuda:0,cuda:1")
    add("--workers", metavar="N", type=_at_least(1), help="processes (default: one per core)")
    group = parser.add_argument_group("instead of training the table")
    either = group.add_mutually_exclusive_group()
    either.add_argument("--dry-run", action="store_true", help="count the missing jobs and estimate their time")
    either.add_argument("--report-only", action="store_true", help="rebuild the files from the records")
    either.add_argument("--list", action="store_true", help="show methods, read-outs, data sets and settings")
    group.add_argument("--tune", action="store_true", help="search each method's grid, and write OUT/tuned.toml")
    group.add_argument("--trials", metavar="N", type=_at_least(1), help=f"for --tune (default: {DEFAULT_TRIALS})")
    return parser


def _export(parser: ArgumentParser) -> None:
    parser.add_argument("target", metavar="DIR", type=_path, help="the folder to copy to; --reuse DIR reads it")
    parser.add_argument("--out", metavar="DIR", type=_path, default=DEFAULT_OUT, help="the run (default: %(default)s)")


def _check(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE.py", type=_path, help="a file that registers methods or pools")


def _speed(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="the cases to time (default: all on generated data)")
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    add("--rounds", metavar="N", type=_at_least(1), default=5, help="interleaved rounds (default: %(default)s)")
    add("--graphs", metavar="N", type=_at_least(32), default=0, help="training graphs (default: all)")
    add("--data-dir", metavar="DIR", type=_path, help="raw data (default: $SUGARBENCH_DATA, or else ./data)")


SUBCOMMANDS: dict[str, tuple[str, Callable[[ArgumentParser], None]]] = {
    "check": ("test the methods in a file for the usual faults", _check),
    "export": ("copy a run's records, without weights, to a folder for sharing", _export),
    "speed": ("time our training against a plain PyG loop", _speed),
}


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"{text!r} must be a whole number, {least} or more")
        return int(text)

    return whole_number


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals and value):
        raise ArgumentTypeError(f"{text!r} must be KEY=VALUE without spaces, such as epochs=5")
    return key, value.strip()


def _path(text: str) -> Path:
    return Path(text).expanduser()

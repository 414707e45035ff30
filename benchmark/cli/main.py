"""The entry point. Nothing heavy is imported before the arguments are known to be good."""

import io
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from .arguments import parse

INTERRUPTED, PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 when every cell is complete, 1 when a job failed or a cell is short, and 2 for bad input."""
    _write_utf8()
    args = parse(sys.argv[1:] if argv is None else list(argv))
    log, handler = logging.getLogger("sugarbench"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        return _run(args)
    except KeyboardInterrupt:
        print("\nInterrupted. The same command carries on from the last saved epoch.", file=sys.stderr)
        return INTERRUPTED
    finally:
        log.removeHandler(handler)


def _write_utf8() -> None:
    """On Windows, output that goes to a file or a pipe would otherwise have a code page without α or ‡."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def _run(args: Namespace) -> int:
    from ...datasets import InputError

    module, _, function = args.command.partition(".")
    command = getattr(import_module(f".{module}", __package__), function)
    try:
        code = command(args)
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would fail too
        return PIPE_CLOSED
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except OSError as error:  # a full disk, say
        print(f"Error: {error}. Finished records are kept; put this right and run the same command.", file=sys.stderr)
        return 1

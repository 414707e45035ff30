"""The entry point. Nothing heavy is imported before the arguments are known to be good."""

import logging
import sys
from collections.abc import Sequence

from .arguments import parse

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 when every cell is complete, 1 when a job failed or a cell is short, and 2 for bad input."""
    args = parse(sys.argv[1:] if argv is None else list(argv))
    log, handler = logging.getLogger("sugarbench"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        from ...datasets import InputError
        from . import commands

        try:
            return getattr(commands, args.command)(args)
        except InputError as error:
            print(f"Error: {error}", file=sys.stderr)
            return 2
    except KeyboardInterrupt:
        print("\nInterrupted. Finished jobs are kept; the same command carries on from them.", file=sys.stderr)
        return INTERRUPTED
    finally:
        log.removeHandler(handler)

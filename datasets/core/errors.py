"""The error for bad input, and the wording of messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user can put right. The message names the value and the remedy."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among those `known`, with the nearest one as a hint."""
    names = list(known)
    hint = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, names, n=1))
    return InputError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(names)}.")


def counted(count: int, noun: str) -> str:
    """A count with its noun for a message, such as "1 seed" or "5 seeds"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"

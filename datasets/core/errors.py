"""The error for bad input."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user can put right. The message names the value and the remedy."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    names = list(known)
    hint = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, names, n=1))
    return InputError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(names)}.")

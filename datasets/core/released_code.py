"""Declare the present source to be the released one: python -m sugarbench.datasets.core.released_code

Run it after any edit of sugarbench that is meant to be shipped. Where the edit changes a result, raise the version of
that method or data set first, since its records stay valid otherwise.
"""

import json

from .code_hash import RELEASED, ROOT, code_hash, our_files, text_hash


def listing() -> str:
    """A line for each file, with the hash of its text and that of its code."""
    lines = [
        f'"{file.relative_to(ROOT).as_posix()}": {json.dumps([text_hash(file), code_hash(file)])}'
        for file in our_files()
    ]
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    RELEASED.write_text(listing(), encoding="utf-8")

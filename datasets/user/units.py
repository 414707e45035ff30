"""Units of concentration, which convert exactly among those of one kind."""

import re
from decimal import Decimal

from ..molecules.sheet import plain

# By name: what it measures, and its power of ten. Mass per volume would need the molecule's weight to become molar.
UNITS = {
    **{
        f"{prefix}M": ("molar", power)
        for prefix, power in {"": 0, "m": -3, "µ": -6, "n": -9, "p": -12, "f": -15}.items()
    },
    **{f"{prefix}g/mL": ("mass", power) for prefix, power in {"m": -3, "µ": -6, "n": -9, "p": -12}.items()},
    **{f"{prefix}g/L": ("mass", power) for prefix, power in {"": -3, "m": -6, "µ": -9, "n": -12}.items()},
}
PREFIXES = {"milli": "m", "micro": "u", "μ": "u", "nano": "n", "pico": "p", "femto": "f"}


def _spelling(text: str) -> str:
    text = plain(text).replace(" ", "")
    for word, letter in PREFIXES.items():
        text = text.replace(word, letter)
    text = re.sub(r"\.(m?l)-1$", r"/\1", text)  # ChEMBL writes ug.mL-1
    return re.sub(r"(molar|mol/l)$", "m", text)


_KNOWN = {_spelling(name): name for name in UNITS} | {"%": "%", "percent": "%"}


def known_unit(text: str) -> str | None:
    """Our name for a unit as it is typed: uM, µM, MICROMOLAR and umol/L are one."""
    return _KNOWN.get(_spelling(text))


def unit_in_name(column: str) -> str | None:
    """As in "IC50 (nM)", "Activity Value [uM]" and "Ki_nM"."""
    match = re.search(r"[(\[_ ]\s*([^()\[\]_ ]+)\s*[)\]]?$", column)
    return known_unit(match[1]) if match else None


def factor(unit: str, target: str) -> Decimal | None:
    """What turns a value in `unit` into one in `target`, or None if nothing does exactly."""
    if unit == target:
        return Decimal(1)
    if unit in UNITS and target in UNITS and UNITS[unit][0] == UNITS[target][0]:
        return Decimal(10) ** (UNITS[unit][1] - UNITS[target][1])
    return None

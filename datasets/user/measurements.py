"""A column of measurements, read with the relation, unit and type that ChEMBL, PubChem and BindingDB put beside it."""

from __future__ import annotations

import math
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from unicodedata import normalize

from ..core.errors import InputError
from ..molecules.sheet import Sheet, plain
from .units import factor, known_unit, unit_in_name

NUMBER = r"[-+]?(?:\d(?:[.,' ]?\d)*\.?|[.,]\d+)(?:[eE][-+]?\d{1,3})?"
CELL = re.compile(rf"(?P<relation>[<>=~≤≥≈]*) ?(?P<number>{NUMBER})(?: ?(?:±|\+/-) ?{NUMBER})? ?(?P<unit>\S*)")
LONGEST_CELL = 100
RELATIONS = {"": "=", "=": "=", "==": "=", "~": "=", "≈": "=", "<": "<", "<<": "<", ">": ">", ">>": ">"}
RELATIONS |= {"<=": "≤", "≤": "≤", ">=": "≥", "≥": "≥"}
REVERSED = {"=": "=", "<": ">", ">": "<", "≤": "≥", "≥": "≤"}
POTENCY = r"(?:[a-z]{2}\d\d|k[idb]|mic)\b"  # IC50, EC90, Ki, …
LOGARITHMIC = re.compile(rf"\b(?:p|neg ?log ?)(?:{POTENCY}|chembl|activity)")
QUANTITY = re.compile(
    rf"\b(?:p|log ?)?{POTENCY}|\b(?:standard value|pchembl|potency|inhibition|solubility|log ?[pds])\b"
)
MAIN_VALUES = ("value", "result", "activity", "measurement")


@dataclass(frozen=True)
class Measurement:
    """One value with its relation and unit."""

    value: Decimal
    relation: str = "="  # or <, ≤, ≥, >: a bound, such as "> 10000" where the assay saw no effect
    unit: str = ""

    def side_of(self, threshold: float, above: bool) -> int | None:
        """1 for active, which the threshold itself is. None for a bound that leaves the side open."""
        value = float(self.value)
        low, high = {
            "=": (value, value),
            "<": (-math.inf, math.nextafter(value, -math.inf)),
            "≤": (-math.inf, value),
            "≥": (value, math.inf),
            ">": (math.nextafter(value, math.inf), math.inf),
        }[self.relation]
        sides = {int(end >= threshold if above else end <= threshold) for end in (low, high)}
        return sides.pop() if len(sides) == 1 else None


@dataclass(frozen=True)
class Measurements:
    """A whole column of them."""

    values: list[Measurement | None]  # all in one unit, and None where a row has none
    unit: str
    about: list[str]  # in words: the type, what was converted, and where the relations came from


def parts_of(cell: str) -> re.Match[str] | None:
    """A number, perhaps with a relation before it, and an error or a known unit after it."""
    text = " ".join(normalize("NFKC", cell[: LONGEST_CELL + 1]).replace("−", "-").replace("’", "'").split())
    match = CELL.fullmatch(text.lstrip("'")) if len(cell) <= LONGEST_CELL else None
    return match if match and (not match["unit"] or known_unit(match["unit"])) else None


def is_named_like_one(sheet: Sheet, column: str) -> bool:
    """Whether the column's name or unit says that it holds measurements, as IC50 or "Ki (nM)" does."""
    unit = unit_in_name(column) or known_unit(sheet.units.get(column, ""))
    return bool(QUANTITY.search(plain(column)) or unit or _beside(sheet, column, "units", "unit"))


def numbers(sheet: Sheet, column: str, texts: Sequence[str | None]) -> list[Decimal | None]:
    """`texts` match NUMBER. Whether a comma or a point is the decimal sign is decided for the whole column."""
    texts = [text and re.sub(r"[' ](?=\d{3}\b)", "", text) for text in texts]
    marked = [text for text in texts if text and re.search("[.,]", text)]
    signs = [sign for sign in ".," if all(_fits(text, sign) for text in marked)]
    if not any("," in text for text in marked):
        signs = ["."]
    if len(signs) != 1:
        position = texts.index(next(text for text in marked if "," in text))
        raise sheet.error(position, column, "whose comma could mean thousands or decimals. Write numbers like 1234.5.")
    thousands = "," if signs == ["."] else "."
    return [
        Decimal(text.replace(thousands, "").replace(",", ".")) if text and _fits(text, signs[0]) else None
        for text in texts
    ]


def _fits(text: str, decimal_sign: str) -> bool:
    point, thousands = re.escape(decimal_sign), "," if decimal_sign == "." else r"\."
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+)"
    return bool(re.fullmatch(rf"[-+]?{whole}(?:{point}\d*)?(?:[eE][-+]?\d+)?", text))


def read_measurements(sheet: Sheet, column: str, wanted_unit: str | None) -> Measurements:
    """In `wanted_unit`, or else in the column's most common one."""
    matches = [parts_of(cell) for cell in sheet.column(column)]
    amounts = numbers(sheet, column, [match and match["number"] for match in matches])
    relations, about = _relations(sheet, column)
    unit_column = None if LOGARITHMIC.search(plain(column)) else _beside(sheet, column, "units", "unit")
    units = sheet.column(unit_column) if unit_column else [""] * len(matches)
    usual_unit = unit_in_name(column) or known_unit(sheet.units.get(column, "")) or ""

    values: list[Measurement | None] = []
    for match, amount, relation, unit in zip(matches, amounts, relations, units, strict=True):
        if match and match["relation"]:
            relation = RELATIONS.get(match["relation"])
        if match is None or amount is None or relation is None or abs(amount) > 1e30:
            values.append(None)
        else:
            unit = match["unit"] or unit or usual_unit
            values.append(Measurement(amount, relation, known_unit(unit) or unit))
    kind = _one_kind(sheet, column, values, unit_column)
    return _in_one_unit(sheet, column, values, wanted_unit, kind + about)


def _beside(sheet: Sheet, column: str, *endings: str) -> str | None:
    """The column that qualifies `column`: "Standard Units" for "Standard Value", or "IC50 Qualifier" for "IC50"."""
    name = re.sub(r" ?[(\[].*", "", plain(column))
    stem = re.sub(r" ?\bvalue$", "", name)
    names = [f"{start} {ending}" for start in (plain(column), name, stem) for ending in endings]
    if name in MAIN_VALUES or QUANTITY.search(name):
        names += [ending for ending in endings if ending not in ("type", "name")]
        if LOGARITHMIC.search(name) or not sheet.find("standard value"):
            names += [f"standard {ending}" for ending in endings]
    return sheet.find(*names)


def _relations(sheet: Sheet, column: str) -> tuple[list[str | None], list[str]]:
    """None for one that is not understood."""
    beside = _beside(sheet, column, "relation", "qualifier", "operator", "modifier")
    if beside is None:
        return ["="] * len(sheet.rows), []
    relations = [RELATIONS.get(cell.strip("'\" ").casefold().replace("none", "")) for cell in sheet.column(beside)]
    if plain(beside) == "standard relation" and LOGARITHMIC.search(plain(column)) and sheet.find("standard value"):
        # It speaks of the concentration, and an IC50 above a bound is a pIC50 below it.
        return [relation and REVERSED[relation] for relation in relations], [f"bounds from {beside}, reversed"]
    return relations, [f"bounds from {beside}"]


def _one_kind(sheet: Sheet, column: str, values: Sequence[Measurement | None], unit_column: str | None) -> list[str]:
    """The type of measurement, if a column gives it. Stops where types, or units that do not convert, are mixed."""
    type_column = _beside(sheet, column, "type") or sheet.find("activity name" if "activity" in plain(column) else "\0")
    types = sheet.column(type_column) if type_column else [""] * len(values)
    spelling = {plain(kind): kind for kind in reversed(types)}
    counts = Counter((spelling[plain(kind)], value.unit) for kind, value in zip(types, values, strict=True) if value)
    kinds = {kind for kind, _ in counts}
    units = [unit for _, unit in counts if unit]
    if len(kinds) <= 1 and all(factor(unit, units[0]) for unit in units):
        return list(filter(None, kinds))
    found = ", ".join(
        f"{count} {kind or 'values'} in {unit or 'no unit'}" for (kind, unit), count in counts.most_common(12)
    )
    kind, unit = counts.most_common(1)[0][0]
    conditions = [f"{type_column}={kind}"] if len(kinds) > 1 else []
    if unit_column and not all(factor(other, unit) for each, other in counts if each == kind and other):
        conditions.append(f"{unit_column}={unit}")
    remedy = f"Choose one, as with {shlex.join(['--where', *conditions])}" if conditions else "Convert them to one unit"
    raise InputError(
        f"The column {column} of {sheet.path} mixes measurements that cannot be compared: {found}. {remedy}."
    )


def _in_one_unit(
    sheet: Sheet, column: str, values: Sequence[Measurement | None], wanted: str | None, about: list[str]
) -> Measurements:
    """Where some values have a unit, one without is of no use."""
    counts = Counter(value.unit for value in values if value and value.unit)
    unitless = [position for position, value in enumerate(values) if value and not value.unit]
    if counts and len(unitless) >= counts.total():
        position = next(position for position, value in enumerate(values) if value and value.unit)
        raise sheet.error(
            position, column, "but most values have no unit. Give all their unit, or put it in the header."
        )
    usual = unit_in_name(column) or (counts.most_common(1)[0][0] if counts else "")
    target = (known_unit(wanted) or wanted) if wanted else usual
    if wanted and not counts:
        raise InputError(f"The column {column} of {sheet.path} names no unit to convert to {wanted}. Remove --unit.")
    if stray := next((unit for unit in counts if not factor(unit, target)), None):
        raise InputError(
            f"The column {column} of {sheet.path} is in {stray}, which does not convert exactly to {target}."
        )

    def converted(value: Measurement | None) -> Measurement | None:
        scale = value and factor(value.unit, target)
        return replace(value, value=value.value * scale, unit=target) if value and scale else None

    conversions = [f"{count} converted from {unit}" for unit, count in counts.items() if unit != target]
    return Measurements(list(map(converted, values)), target, about + conversions)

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
from ..molecules.sheet import Sheet, is_empty, plain
from .companions import POTENCY, is_logarithm, relation_column, relation_in, type_column, unit_column
from .options import Options
from .units import factor, known_unit, unit_in_name

NUMBER = r"[-+]?(?:\d(?:[.,' ]?\d)*\.?|[.,]\d+)(?:[eE][-+]?\d{1,3})?"
CELL = re.compile(rf"(?P<relation>[<>=~≤≥≈]*) ?(?P<number>{NUMBER})(?: ?(?:±|\+/-) ?{NUMBER})? ?(?P<unit>\S*)")
LONGEST_CELL = 100
REVERSED = {"=": "=", "<": ">", ">": "<", "≤": "≥", "≥": "≤"}
QUANTITY = re.compile(r"\b(?:standard value|potency|inhibition|solubility)\b")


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
    has_unit = unit_in_name(column) or known_unit(sheet.units.get(column, "")) or unit_column(sheet, column)
    return bool(has_unit or is_logarithm(column) or POTENCY.search(plain(column)) or QUANTITY.search(plain(column)))


def numbers(sheet: Sheet, column: str, texts: Sequence[str | None]) -> list[Decimal | None]:
    """`texts` match NUMBER. Whether a comma or a point is the decimal sign is decided for the whole column."""
    texts = [text and re.sub(r"[' ](?=\d{3}\b)", "", text) for text in texts]
    marked = [text for text in texts if text and re.search("[.,]", text)]
    signs = [sign for sign in ".," if all(_fits(text, sign) for text in marked)]
    if not any("," in text for text in marked):
        # Beside a bare 250, the zeros of 1.500 suggest thousands: three decimals would have made it 250.000.
        is_doubtful = any(text.endswith("0") for text in marked) and len(marked) < sum(map(bool, texts))
        signs = signs if is_doubtful and "," in signs else ["."]
    if len(signs) != 1:
        position = texts.index(next((text for text in marked if "," in text), marked[0]))
        raise sheet.error(position, column, "whose sign could mean thousands or decimals. Write numbers like 1234.5.")
    thousands = "," if signs == ["."] else "."
    return [
        Decimal(text.replace(thousands, "").replace(",", ".")) if text and _fits(text, signs[0]) else None
        for text in texts
    ]


def _fits(text: str, decimal_sign: str) -> bool:
    point, thousands = re.escape(decimal_sign), "," if decimal_sign == "." else r"\."
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+)"
    return bool(re.fullmatch(rf"[-+]?{whole}(?:{point}\d*)?(?:[eE][-+]?\d+)?", text))


def read_measurements(sheet: Sheet, column: str, options: Options) -> Measurements:
    """In the options' unit, or else in the column's most common one."""
    matches = [parts_of(cell) for cell in sheet.column(column)]
    amounts = numbers(sheet, column, [match and match["number"] for match in matches])
    relations, about = _relations(sheet, column)
    with_units = unit_column(sheet, column)
    units = ["" if is_empty(cell) else cell for cell in sheet.column(with_units)] if with_units else [""] * len(matches)
    usual_unit = _header_unit(sheet, column)

    values: list[Measurement | None] = []
    for match, amount, relation, unit in zip(matches, amounts, relations, units, strict=True):
        if match and match["relation"]:
            relation = relation_in(match["relation"])
        if match is None or amount is None or relation is None or abs(amount) > 1e30:
            values.append(None)
        else:
            unit = match["unit"] or unit or usual_unit
            values.append(Measurement(amount, relation, known_unit(unit) or unit))
    kind = _one_kind(sheet, column, values, with_units, options)
    return _in_one_unit(sheet, column, values, options.unit, kind + about)


def _header_unit(sheet: Sheet, column: str) -> str:
    if is_logarithm(column):
        return ""
    return unit_in_name(column) or known_unit(sheet.units.get(column, "")) or ""


def _relations(sheet: Sheet, column: str) -> tuple[list[str | None], list[str]]:
    """None for one that is not understood."""
    beside, is_reversed = relation_column(sheet, column)
    if beside is None:
        return ["="] * len(sheet.rows), []
    relations = list(map(relation_in, sheet.column(beside)))
    if is_reversed:  # an IC50 above a bound is a pIC50 below it
        return [relation and REVERSED[relation] for relation in relations], [f"bounds from {beside}, reversed"]
    return relations, [f"bounds from {beside}"]


def _one_kind(
    sheet: Sheet, column: str, values: Sequence[Measurement | None], with_units: str | None, options: Options
) -> list[str]:
    """The type of measurement, if a column gives it. Stops at units that do not convert, and at types not asked for."""
    with_types = type_column(sheet, column)
    types = sheet.column(with_types) if with_types else [""] * len(values)
    spelling = {plain(kind): kind for kind in reversed(types)}
    counts = Counter((spelling[plain(kind)], value.unit) for kind, value in zip(types, values, strict=True) if value)
    kinds = {kind for kind, _ in counts}
    units = [unit for _, unit in counts if unit]
    were_chosen = with_types and plain(with_types) in map(plain, options.conditions)
    if (len(kinds) <= 1 or were_chosen) and all(factor(unit, units[0]) for unit in units):
        return sorted(filter(None, kinds))
    found = ", ".join(
        f"{count} {kind or 'values'} in {unit}".removesuffix(" in ") for (kind, unit), count in counts.most_common(12)
    )
    kind, unit = counts.most_common(1)[0][0]
    conditions = [f"{with_types}={kind}"] if len(kinds) > 1 else []
    if with_units and not all(factor(other, unit) for each, other in counts if each == kind and other):
        conditions.append(f"{with_units}={unit}")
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
    usual = _header_unit(sheet, column) or (counts.most_common(1)[0][0] if counts else "")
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

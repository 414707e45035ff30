"""Labels mean what the file says."""

from pathlib import Path

import openpyxl
import pytest

from sugarbench.datasets import InputError
from sugarbench.datasets.molecules.sheet import Sheet, read_sheet
from sugarbench.datasets.user.labels import label_columns, read_labels
from sugarbench.datasets.user.options import Options

CHEMBL = ["Standard Value", "Standard Relation", "Standard Units", "Standard Type"]
BELOW_10000 = {"threshold": 10000, "active": "below"}


def read(header, rows, **options):
    """The labels of the first column, from rows like "50|=|nM"."""
    cells = [["C", *row.split("|")] for row in rows]
    sheet = Sheet(Path("my.csv"), ["smiles", *header], cells, list(range(2, len(rows) + 2)), "smiles")
    return read_labels(sheet, header[0], Options(**options))


def test_a_relation_column_makes_bounds():
    rows = ["10000|'='", "10000|'>'", "10000|'>='", "50|'>'", "50|'<'", "30000|'<'", "50|", "50|'~'", "50|odd"]
    assert read(CHEMBL[:2], rows, **BELOW_10000).values == [1, 0, None, None, 1, None, 1, 1, None]
    assert read(CHEMBL[:2], rows).values == [10000, None, None, None, None, None, 50, 50, None]


def test_a_concentrations_bound_is_reversed_for_its_negative_logarithm():
    rows = ["5|10000|'>'|nM|IC50", "8|10|'<'|nM|IC50"]
    assert read(["pIC50", *CHEMBL], rows, threshold=6, active="above").values == [0, 1]


def test_units_convert_exactly():
    rows = ["50|=|nM", "70|=|nM", "10|=|uM", "0.011|=|mM", "1e-5|=|M", "3|=|"]
    assert read(CHEMBL[:3], rows, **BELOW_10000).values == [1, 1, 1, 0, 1, None]
    assert read(CHEMBL[:3], rows, unit="µM").values == [0.05, 0.07, 10, 11, 10, None]
    assert read(["IC50 (nM)"], ["5", "2 µM", "1,200.5", "4 ± 1", "inf"]).values == [5, 2000, 1200.5, 4, None]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("3|=|%|Inhibition", "2 IC50 in nM, 1 Inhibition in %.*--where 'Standard Type=IC50'"),
        ("3|=|nM|Ki", "1 Ki in nM"),
        ("3|=|ug.mL-1|IC50", "1 IC50 in µg/mL.*--where 'Standard Units=nM'"),
    ],
)
def test_mixed_types_or_units_stop_the_run(other, words):
    with pytest.raises(InputError, match=words):
        read(CHEMBL, ["5|=|nM|IC50", "6|=|nM|IC50", other], **BELOW_10000)


@pytest.mark.parametrize("options", [{}, {"positive": "active"}])
def test_a_stray_word_is_never_a_class(options):
    rows = ["Active", "Inactive"] * 12 + ["Actve", "not tested", "Inconclusive", "x" * 500] * 4
    assert read(["activity"], rows, **options).values == [1, 0] * 12 + [None] * 16


@pytest.mark.parametrize(
    ("column", "cells", "classes"),
    [
        ("result", ["+", "-", "−"], ("-", "+")),
        ("result", ["1", "0", "-"], ("0", "1")),
        ("result", ["agonist", "antagonist", "neither", "n.d."], ("agonist", "antagonist", "neither")),
        ("result", ["-", "+", "++"], ("-", "+", "++")),
        ("result", ["None", "Mild", "Severe"], ("mild", "none", "severe")),
        ("result", ["Class I"] * 3 + ["Class II", "Class IV"], ("class i", "class ii", "class iv")),
        ("grade", ["1", "2", "3"], ("1", "2", "3")),
        ("IC50_nM", ["1", "2", "3"], ()),
        ("pKi", ["5", "6", "7"], ()),
        ("result", ["10", "100", ">1000"], ()),
        ("result", ["0.5", "1", "inactive"], ()),
    ],
)
def test_classes_and_measurements_are_told_apart(column, cells, classes):
    assert read([column], cells * 4).classes == classes


def test_a_pubchem_export(tmp_path):
    (tmp_path / "a.csv").write_text(
        "PUBCHEM_RESULT_TAG,PUBCHEM_EXT_DATASOURCE_SMILES,PUBCHEM_ACTIVITY_OUTCOME,IC50,IC50 Qualifier\n"
        "RESULT_TYPE,,,FLOAT,STRING\nRESULT_UNIT,,,MICROMOLAR,\n1,CCO,Active,0.5,=\n2,CCN,Inactive,10,>\n"
    )
    sheet = read_sheet(tmp_path / "a.csv")
    assert label_columns(sheet, Options())[0] == ["PUBCHEM_ACTIVITY_OUTCOME"]
    assert read_labels(sheet, "IC50", Options(unit="nM", **BELOW_10000)).values == [1, 0]


def test_a_bindingdb_export(tmp_path):
    (tmp_path / "a.tsv").write_text(
        "BindingDB Reactant_set_id\tLigand SMILES\tBindingDB Ligand Name\tKi (nM)\n"
        '1\tCCO\t"2" isomer\t 12\n2\tCCN\tother\t>10000\tsecond chain\n'
    )
    assert read_labels(read_sheet(tmp_path / "a.tsv"), "Ki (nM)", Options(**BELOW_10000)).values == [1, 0]


@pytest.mark.parametrize(
    "header",
    [
        ["IC50_nM", "IC50_qualifier"],
        ["IC50 (nM)", "Prefix"],
        ["IC50 (nM)", "IC50 Mod"],
        ["acvalue", "acqualifier"],
        ["PubChem Standard Value", "Standard Relation"],
        ["potency", "anything"],
    ],
)
def test_a_relation_column_is_found_under_any_name(header):
    assert read(header, ["100|>", "100|=", "20000|>"], **BELOW_10000).values == [None, 1, 0]


@pytest.mark.parametrize("relation", ["Relation", "Standard Relation", "IC50 Qualifier"])
def test_an_ic50s_relation_is_reversed_for_the_pic50(relation):
    rows = ["7|>|100", "5|>|10000"]
    assert read(["pIC50", relation, "IC50 (nM)"], rows, threshold=6, active="above").values == [None, 0]


def test_a_bare_relation_or_unit_stays_with_the_potency():
    rows = ["40|>|5|uM", "2.5|=|6|nM", "3|=|7|nM"]
    assert read(["Solubility", "Relation", "IC50", "Unit of measure"], rows).values == [40, 2.5, 3]
    assert read(["IC50", "Unit of measure"], ["5|uM", "6|nM", "7|nM"]).values == [5000, 6, 7]
    with pytest.raises(InputError, match="unclear whether the column Relation belongs to Ki"):
        read(["Ki", "Relation", "IC50"], ["1.5|>|2"])


def test_types_are_pooled_only_on_request():
    rows, both = ["6.5|IC50", "7.5|Ki"], ["Standard Type=IC50", "Standard Type=Ki"]
    assert read(["pChEMBL Value", "Standard Type"], rows, where=both).values == [6.5, 7.5]
    with pytest.raises(InputError, match="1 IC50, 1 Ki"):
        read(["pChEMBL Value", "Standard Type"], rows)


@pytest.mark.parametrize(
    ("column", "rows", "options", "words"),
    [
        ("IC50", ["10.000", "250", "1.500"], {}, "thousands or decimals"),
        ("log IC50 (nM)", ["2", "2.5"], {"unit": "uM"}, "names no unit"),
    ],
)
def test_doubtful_numbers_stop_the_run(column, rows, options, words):
    with pytest.raises(InputError, match=words):
        read([column], rows, **options)


def test_an_id_is_no_label():
    sheet = Sheet(Path("my.csv"), ["Compound ID", "smiles", "CID", "a", "b"], [], [], "smiles")
    assert label_columns(sheet, Options(label_column="all"))[0] == ["a", "b"]


def test_excels_percentages(tmp_path):
    book = openpyxl.Workbook()
    for row in (["smiles", "Inhibition (%)"], ["C", 0.02], ["CC", "3%"], ["CCC", 4]):
        book.active.append(row)
    book.active["B2"].number_format = "0%"
    book.save(tmp_path / "my.xlsx")
    assert read_labels(read_sheet(tmp_path / "my.xlsx"), "Inhibition (%)", Options()).values == [2, 3, 4]

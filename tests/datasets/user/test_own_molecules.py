import gzip
import re
import zipfile
from datetime import date, timedelta

import openpyxl
import pytest
import torch
from rdkit import Chem

from molecules import molecules, sheet
from sugarbench.datasets import InputError, find_source, load_dataset
from sugarbench.datasets.core.splits import by_group_size, by_order
from sugarbench.datasets.molecules import formats


def content(data):
    """Without the row numbers, which a title or an empty line shifts."""
    return [(split.fields["x"].tolist(), split.y.tolist()) for split in data.splits.values()]


def rows(split):
    return split.fields["row"].tolist()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return load_dataset(sheet(tmp_path_factory.mktemp("clean") / "my.csv"))


def test_the_default_is_a_scaffold_split(clean):
    assert [len(split) for split in clean.splits.values()] == [128, 16, 16]
    scaffolds = [{(row - 2) // 4 for row in rows(split)} for split in clean.splits.values()]
    assert sum(map(len, scaffolds)) == 40
    assert (clean.task.metric, clean.notes) == ("roc-auc", ())


def test_ogbs_rule_takes_large_groups_first_and_later_ones_on_a_tie():
    assert by_group_size("aaaaaaabcd") == ["train"] * 7 + ["test", "val", "train"]


def test_an_ordered_split_keeps_equal_values_together():
    assert by_order([9, 1, 2, 3, 4, 5, 6, 7, 7, 7] * 2)[:10] == ["test"] + ["train"] * 6 + ["val"] * 3


def labelled(yes, no):
    return lambda text: re.sub(",0$", f",{no}", re.sub(",1$", f",{yes}", text, flags=re.M), flags=re.M)


SAVED_AS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "header case": lambda text: text.replace("smiles,label", " SMILES , Label"),
    "other names": lambda text: text.replace("smiles,label", "Canonical SMILES,p_np"),
    "spaces": lambda text: text.replace(",", " ,  "),
    "empty rows": lambda text: text.replace("\nO", "\n\n,\nO"),
    "title": lambda text: "SMILES of my assay, 2026\nSMILES list\n\n" + text,
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "trailing commas": lambda text: text.replace("\n", ",,\n"),
    "words": labelled("Active", "INACTIVE"),
    "full-width": labelled("ａｃｔｉｖｅ", "０"),
    "booleans": labelled("TRUE", "false"),
    "signs": labelled("+1", "-1"),
    "floats": labelled("1.0", "0.0"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, clean, form):
    path = sheet(tmp_path / "my.csv")
    path.write_bytes(SAVED_AS[form](path.read_text()).encode())
    assert content(load_dataset(path)) == content(clean)


def test_gzip(tmp_path, clean):
    (tmp_path / "my.csv.gz").write_bytes(gzip.compress(sheet(tmp_path / "my.csv").read_bytes()))
    assert content(load_dataset(tmp_path / "my.csv.gz")) == content(clean)


@pytest.mark.parametrize(
    ("active", "inactive", "options"),
    [
        ("6.5", "6.49", {"threshold": 6.5, "active": "above"}),
        ("7,25", "5,5", {"threshold": 6.5, "active": "above"}),
        ("< 10", ">100", {"threshold": 100, "active": "below"}),
        ("hit", "miss", {"positive": "Hit"}),
    ],
)
def test_labels_from_options(tmp_path, clean, active, inactive, options):
    path = sheet(tmp_path / "my.csv")
    path.write_text(labelled(active, inactive)(path.read_text()).replace("2,", "2;").replace("s,", "s;"))
    assert content(load_dataset(path, **options)) == content(clean)


def test_unusable_rows_are_counted_and_listed(tmp_path, clean):
    extra = ["C1CC,1", ",0", "CC O,1", "CCO,", f"{'C' * 200_000},0", f"{'C' * 1001},1"]
    data = load_dataset(sheet(tmp_path / "my.csv", extra=extra))
    assert content(data) == content(clean)
    assert data.notes[0].startswith("6 molecules of my.csv left out")
    assert re.findall(r"row (\d+)", data.notes[0]) == [str(row) for row in range(162, 168)]


def test_molecules_on_both_sides_are_reported(tmp_path):
    extra = ["OCC,1,train", "C(C)O.Cl,1,Test", "CCCl,0,test", "CCN,0,Valid", "CCBr,1,validation"]
    data = load_dataset(sheet(tmp_path / "my.csv", "smiles,label,set", "{smiles},{y},train", extra), split="column:set")
    assert [len(split) for split in data.splits.values()] == [161, 2, 2]
    assert "CCO: row 162 (train), row 163 (test)" in data.notes[-1]


@pytest.mark.parametrize(
    "form", ["%d.%m.%Y", "%Y-%m-%dT%H:%M", "%b %d %Y", "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y%m%d"]
)
def test_a_split_by_date_tests_on_the_latest(tmp_path, form):
    lines = [f"{s},{y},{date(2025, 3, 1) - timedelta(n):{form}}" for n, (s, y) in enumerate(molecules())]
    (tmp_path / "my.csv").write_text("\n".join(["smiles,label,date", *lines]))
    assert rows(load_dataset(tmp_path / "my.csv", split="ordered:date").test) == list(range(2, 18))


def test_splits_by_size_and_domain(tmp_path):
    data = load_dataset(sheet(tmp_path / "my.csv"), split="size")
    assert (
        data.train.node_counts.min()
        > data.val.node_counts.max()
        >= data.val.node_counts.min()
        > data.test.node_counts.max()
    )
    lines = [f"{smiles},{y},assay {n // 16}" for n, (smiles, y) in enumerate(molecules())]
    (tmp_path / "my.csv").write_text("\n".join(["smiles,label,assay", *lines]))
    data = load_dataset(tmp_path / "my.csv", split="domain:Assay")
    assert [split.fields["domain"].unique().tolist() for split in data.splits.values()] == [
        list(range(2, 10)),
        [1],
        [0],
    ]


@pytest.mark.parametrize(
    ("file", "options", "words"),
    [
        ({"header": "structure,label"}, {}, "no column named 'smiles'.*--smiles-column"),
        ({"header": "smiles,a,b", "row": "{smiles},{y},{y}"}, {}, r"\(a, b\).*--label-column"),
        ({"header": "smiles,label,Label", "row": "{smiles},{y},0"}, {"label_column": "label"}, "2 columns named"),
        ({}, {"label_column": "lable"}, "Did you mean 'label'"),
        ({"extra": ["CCO,2"]}, {}, "row 162, label is '2', a class with only 1"),
        ({"extra": ["CCO,0.5"]}, {}, "classes or measurements.*0.5 .1."),
        ({"row": "{smiles},{y}5"}, {}, "classes or measurements.*--task"),
        ({"extra": ["CCO,1,5"]}, {}, "Row 162 .* more cells"),
        ({"extra": ['"CCO,1', "CCN,0"]}, {}, "row 162 .* quotation"),
        ({"row": "{smiles},{y}.{n}"}, {"task": "classification"}, "measurements.*--threshold"),
        ({"row": "{smiles},kind{y}"}, {}, "'kind0' and 'kind1'.*--positive"),
        ({"row": '{smiles},"1,00{y}"'}, {"threshold": 5, "active": "above"}, "row 2.*thousands or decimals"),
        ({"row": "{smiles},kind{y}"}, {"threshold": 5, "active": "above"}, "row 2.*no row has a number"),
        ({"extra": ["C,5 nM"]}, {"threshold": 1, "active": "above"}, "row 162.*most values have no unit"),
        ({"header": "smiles,a,b", "row": "{smiles},{y},{n}.5"}, {"label_column": "all"}, "all be yes or no"),
        ({}, {"where": "label=7"}, "No row .* has label = '7'"),
        ({"header": "smiles,y,date", "row": "{smiles},{y},Jan-2{y}"}, {"split": "ordered:date"}, "no year"),
        ({"header": "smiles,y,date", "row": "{smiles},{y},12.2{y}"}, {"split": "ordered:date"}, "number or a date"),
        ({"header": "smiles,y,date", "row": "{smiles},{y},3112202{y}"}, {"split": "ordered:date"}, "number or a date"),
        ({}, {"threshold": 0.5}, "direction"),
        ({}, {"split": "time"}, "Unknown split 'time'"),
        ({"row": "{smiles},1"}, {}, "train split are of the class '1'"),
        ({"header": "smiles,label,d", "row": "{smiles},{y},dev{y}"}, {"split": "column:d"}, "row 2.*names no split"),
        (
            {"header": "smiles,label,d", "row": "{smiles},{y},01/02/2024", "extra": ["C,0,02/01/2024"]},
            {"split": "ordered:d"},
            "day or month",
        ),
    ],
)
def test_ambiguous_or_bad_files_name_the_cause(tmp_path, file, options, words):
    with pytest.raises(InputError, match=words):
        load_dataset(sheet(tmp_path / "my.csv", **file), **options)


def test_a_large_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        find_source(sheet(tmp_path / "my.csv"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_excels_encodings(tmp_path, clean, encoding):
    path = sheet(tmp_path / "my.csv", "smiles,IC50 (µM)")
    path.write_bytes(path.read_text().encode(encoding))
    data = load_dataset(path, threshold=0.5, active="above")
    assert content(data) == content(clean)
    assert "0.5 µM" in data.label_rule


def as_xlsx(path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the assay"])
    results = book.create_sheet("Results")
    for row in [["My assay"], [], ["SMILES", "label"], *molecules()]:
        results.append(row)
    book.save(path)


def as_sdf(path):
    with Chem.SDWriter(str(path)) as writer:
        for smiles, y in molecules():
            molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
            molecule.SetIntProp("label", y)
            writer.write(molecule)
    path.write_text(f"{path.read_text()}broken\n\n\nM  END\n> <label>\n1\n\n$$$$\n")


def as_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(sheet(path.with_name("inner.csv")), "export/inner.csv")
        archive.writestr("__MACOSX/export/._inner.csv", "")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("my.xlsx", as_xlsx),
        ("my.sdf", as_sdf),
        ("my.zip", as_zip),
        ("my.csv.zip", as_zip),
        ("my.smi", lambda path: sheet(path, "SMILES label", "{smiles} {y}")),
    ],
)
def test_other_formats(tmp_path, clean, name, save):
    save(tmp_path / name)
    assert content(load_dataset(tmp_path / name, label_column="label")) == content(clean)


def test_months_are_not_decimals(tmp_path):
    lines = [f"{s},{y},{date(2020, 6, 1) + timedelta(31 * (n // 16)):%m.%Y}" for n, (s, y) in enumerate(molecules())]
    (tmp_path / "my.csv").write_text("\n".join(["smiles,label,date", *lines]))
    assert rows(load_dataset(tmp_path / "my.csv", split="ordered:date").test) == list(range(146, 162))


@pytest.mark.parametrize(
    ("values", "split", "sizes"),
    [
        ([2020] * 40 + [2021] * 60 + [2022] * 60, "ordered:by", [40, 60, 60]),
        ([2020] * 108 + [2021] * 52, "ordered:by", [96, 12, 52]),
        (["train"] * 144 + ["test"] * 16, "column:by", [128, 16, 16]),
    ],
)
def test_a_split_column_with_few_values(tmp_path, values, split, sizes):
    lines = [f"{smiles},{y},{value}" for (smiles, y), value in zip(molecules(), values, strict=True)]
    (tmp_path / "my.csv").write_text("\n".join(["smiles,label,by", *lines]))
    data = load_dataset(tmp_path / "my.csv", split=split)
    assert [len(graphs) for graphs in data.splits.values()] == sizes
    assert rows(data.test)[-1] == 161


def test_duplicates_merge_and_conflicts_are_left_out(tmp_path):
    (first, y), (second, other) = molecules()[:2]
    data = load_dataset(sheet(tmp_path / "my.csv", extra=[f"{first}.Cl,{y}", f"{second},{1 - other}"]))
    assert sum(map(len, data.splits.values())) == 159
    assert re.findall(r"row (\d+):", data.notes[0]) == ["3", "163"]
    assert "row 162: merged with row 2" in data.notes[-1]


@pytest.mark.parametrize("standardise", [True, False])
def test_salts_and_stereoisomers_stay_together_or_are_listed(tmp_path, standardise):
    extra = [
        f"C[C{hand}H]1CC{'C' * n}O[C@H]1C{salt},{n % 2}"
        for n in range(30)
        for hand, salt in (("@", ""), ("@@", ".c1ccncc1"))
    ]
    path = sheet(tmp_path / "my.csv", extra=extra)
    data = load_dataset(path, standardise=standardise)
    sides = [origin.split for origin in data.origins[160:]]
    assert sides[::2] == sides[1::2]
    assert set(sides) == {"train", "val", "test"}
    assert "on both sides" in load_dataset(path, standardise=standardise, split="random").notes[-1]


def test_an_edited_file_is_other_data(tmp_path):
    before = find_source(sheet(tmp_path / "my.csv"))
    assert find_source(tmp_path / "my.csv", split="size") != before
    assert find_source(sheet(tmp_path / "my.csv", extra=["C,0"])) != before


def test_an_ogb_folder_keeps_its_split(tmp_path):
    files = {"mapping/mol": sheet(tmp_path / "m", "p,smiles,mol_id", "{y},{smiles},m{n}").read_text()}
    for name, ids in {"train": range(8, 160), "valid": range(4), "test": range(4, 8)}.items():
        files[f"split/scaffold/{name}"] = "\n".join(map(str, ids))
    for name, text in files.items():
        (path := tmp_path / "ogbg_moltoy" / f"{name}.csv.gz").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()))
    data = load_dataset(tmp_path / "ogbg_moltoy")
    assert rows(data.test) == [6, 7, 8, 9]
    assert torch.equal(data.test.y, torch.tensor([1, 0, 1, 0]))


def test_several_targets_are_pooled_only_on_request(tmp_path, clean):
    path = sheet(tmp_path / "my.csv", "smiles,label,Target Name", "{smiles},{y},hERG", ["CCO,1,BACE1"])
    with pytest.raises(InputError, match=r"160 rows of 'hERG'.*--where 'Target Name=hERG'"):
        load_dataset(path)
    assert content(load_dataset(path, where="Target Name=hERG")) == content(clean)
    pooled = load_dataset(path, where=["Target Name=hERG", "Target Name=BACE1"])
    assert sum(map(len, pooled.splits.values())) == 161

import gzip
import re
from datetime import date, timedelta

import pytest
import torch

from molecules import molecules, sheet
from sugarbench.datasets import InputError, find_source, load_dataset
from sugarbench.datasets.molecules import sheet as sheet_module
from sugarbench.datasets.splits import by_group_size, by_order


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
    assert by_order([9, 1, 2, 3, 4, 5, 6, 7, 7, 7] * 2)[:10] == ["test"] + ["train"] * 9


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
    extra = ["C1CC,1", ",0", "CC O,1", "CCO,", "FS(F)(F)(F)(F)F,0", f"{'C' * 1001},1"]
    data = load_dataset(sheet(tmp_path / "my.csv", extra=extra))
    assert content(data) == content(clean)
    assert data.notes[0].startswith("6 molecules of my.csv left out")
    assert re.findall(r"row (\d+)", data.notes[0]) == [str(row) for row in range(162, 168)]


def test_molecules_on_both_sides_are_reported(tmp_path):
    extra = ["OCC,1,train", "C(C)O,0,Test", "CCCl,1,test", "CCN,0,Valid", "CCBr,1,validation"]
    data = load_dataset(sheet(tmp_path / "my.csv", "smiles,label,set", "{smiles},{y},train", extra), split="column:set")
    assert [len(split) for split in data.splits.values()] == [161, 2, 2]
    assert "CCO: row 162 (train), row 163 (test)" in data.notes[0]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y%m%d"])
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
        ({"extra": ["CCO,activ"]}, {}, "row 162, label is 'activ', a class with only 1"),
        ({"extra": ["CCO,1,5"]}, {}, "Row 162 .* more cells"),
        ({"extra": ['"CCO,1', "CCN,0"]}, {}, "row 162 .* quotation"),
        ({"row": "{smiles},{y}.{n}"}, {}, "measurements.*--threshold"),
        ({"row": "{smiles},kind{y}"}, {}, "'kind0' and 'kind1'.*--positive"),
        ({"row": '{smiles},"1,00{y}"'}, {"threshold": 5, "active": "above"}, "row 2.*thousands or decimals"),
        ({"row": "{smiles},{n} nM"}, {"threshold": 5, "active": "above"}, "row 2.*not a number"),
        ({"extra": ["C,inf"]}, {"threshold": 1, "active": "above"}, "row 162.*not a number"),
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


def test_other_encodings_and_large_files_are_refused(tmp_path, monkeypatch):
    path = sheet(tmp_path / "my.csv")
    path.write_bytes(path.read_text().encode("utf-16"))
    with pytest.raises(InputError, match="UTF-8"):
        load_dataset(path)
    monkeypatch.setattr(sheet_module, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        find_source(path)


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

import gzip
import io
import json
import tarfile

import pandas as pd
import pytest

from helpers import run, smoke
from molecules import molecules
from sugarbench.datasets import InputError, find_source, load_dataset
from sugarbench.datasets.molecules import curator, drugood
from sugarbench.datasets.molecules.curator import AssayResult
from sugarbench.datasets.molecules.features import featurise

SPLITS = ("train", "iid_val", "iid_test", "ood_val", "ood_test")


def content():
    records = [{"smiles": smiles, "cls_label": y, "domain_id": n // 8} for n, (smiles, y) in enumerate(molecules())]
    return {"split": {name: records[16 * n : 16 * n + 16] for n, name in enumerate(SPLITS)}}


def write(folder, data, name="lbap_core_ec50_assay.json"):
    text = json.dumps(data).encode()
    (folder / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return folder / name


def ki_archive(folder):
    """Four assays of 40 molecules, with one row twice, and an assay too small to count."""
    rows = [f"A{n // 40},C{n},{smiles},{4 + 4 * y}" for n, (smiles, y) in enumerate(molecules())]
    text = "\n".join(["assay_chembl_id,compound_chembl_id,canonical_smiles,pchembl_value", *rows, rows[0], "B,C,CCO,9"])
    with tarfile.open(folder / "chembl32_ki_max_curation.tar.xz", "w:xz") as archive:
        member = tarfile.TarInfo("target_1-1.Ki.csv")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text.encode()))


def ones(rows):
    return [row.nonzero().flatten().tolist() for row in rows]


def test_features_of_ethanol():
    graph = featurise(["CCO"]).graphs[0]
    assert (graph.x.shape, graph.edge_attr.shape) == ((3, 39), (4, 10))
    assert ones(graph.x[[0, 2]]) == [[1, 17, 26, 34], [3, 17, 26, 32]]
    assert ones(graph.edge_attr) == [[0, 6]] * 4
    assert graph.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]


def test_features_of_stereo_charge_and_aromatic_nitrogen():
    alanine, butene, pyrrole, acetate = featurise(["N[C@@H](C)C(=O)O", "C/C=C/C", "[nH]1cccc1", "CC(=O)[O-]"]).graphs
    assert alanine.x[1, 36:].tolist() == [1, 0, 1]
    assert ones(butene.edge_attr)[2] == [1, 9]
    assert ones(pyrrole.x)[0] == [2, 18, 25, 30, 31]
    assert acetate.x[3, 22] == -1


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("EC50-Assay", "lbap_core_ec50_assay.json.gz"),
        ("ic50-size", "lbap_core_ic50_size.json"),
        ("lbap_general_ki_protein",) * 2,
    ],
)
def test_any_lbap_file_is_read(tmp_path, name, file):
    path = write(tmp_path, content(), file if "." in file else f"{file}.json")
    data = load_dataset(name, tmp_path)
    assert {name: split.fields["domain"][0] for name, split in data.splits.items()} == {
        "train": 0,
        "val": 6,
        "test": 8,
        "iid_test": 4,
        "id_val": 2,
    }
    assert load_dataset(path).content_hash == data.content_hash


def test_provenance_follows_the_checksum(tmp_path, monkeypatch):
    assert find_source("ec50-assay", tmp_path, checksum=drugood.CHEMBL_29["ec50-assay"]).provenance == drugood.OLDER
    assert find_source("ki-assay", tmp_path).provenance.status == "a substitute"
    write(tmp_path, content(), "lbap_core_ki_assay.json")
    source = find_source("ki-assay", tmp_path)
    assert source.provenance.status == "unverified"
    monkeypatch.setitem(drugood.CHEMBL_30, "ki-assay", source.checksums["json"])
    assert find_source("ki-assay", tmp_path).provenance.status == "the paper's"


def test_an_unreadable_smiles_is_counted_and_listed(tmp_path):
    data = content()
    data["split"]["ood_val"][2]["smiles"] = "C1CC"
    write(tmp_path, data)
    loaded = load_dataset("ec50-assay", tmp_path)
    assert len(loaded.val) == 15
    assert loaded.notes == (
        "1 molecule of lbap_core_ec50_assay.json left out:\n  ood_val record 3: not a valid SMILES ('C1CC')",
    )


def test_bad_files_are_named(tmp_path):
    data = content()
    del data["split"]["train"][4]["cls_label"]
    path = write(tmp_path, data)
    with pytest.raises(InputError, match=r"ec50_assay\.json, train record 5 has no valid 'cls_label'"):
        load_dataset("ec50-assay", tmp_path)
    for file in (path, write(tmp_path, data, "lbap_core_ec50_size.json.gz")):
        file.write_bytes(file.read_bytes()[:200])
        with pytest.raises(InputError, match=f"{file.name} is cut short"):
            load_dataset(file)


def test_a_file_that_cannot_be_fetched_is_asked_for_before_training(tmp_path):
    finished = smoke(
        tmp_path / "out", "--data-dir", tmp_path, "--methods", "erm", datasets=["spmotif-0.9", "potency-size"]
    )
    assert finished.code == 2
    assert all(
        words in finished.err for words in ("lbap_core_potency_size.json", "drive.google.com", f"put it in {tmp_path}")
    )
    assert not list(tmp_path.rglob("*.json"))


def test_the_threshold():
    assert [curator.threshold(values) for values in ([3, 4.5, 5.5, 9], [7, 8, 9], [1, 2, 3])] == [5.5, 5, 5]


def test_merging_takes_the_mean_and_the_first_assay():
    assert curator.merge([AssayResult("C", 4, "b"), AssayResult("C", 7, "a")]) == [("C", 5.5, "b")]


def test_domains_are_sorted_from_the_largest():
    smiles = ["CCCCCCCCCC", "C1CC1", "Cc1ccccc1", "Oc1ccccc1"]
    measured = [AssayResult(each, 5, assay) for each, assay in zip(smiles, "abbc", strict=True)]
    found = [curator.domains(measured, shift) for shift in ("assay", "scaffold", "size")]
    assert found == [[[1, 2], [0], [3]], [[2, 3], [1], [0]], [[0], [2, 3], [1]]]


def test_whole_domains_are_split_60_20_20_and_the_training_side_again():
    split = curator.curate([AssayResult(f"m{n}", n % 10, n // 10) for n in range(100)], "assay")
    assert [len(split[name]) for name in SPLITS] == [36, 12, 12, 20, 20]
    assert {record["domain_id"] for record in split["ood_val"]} == {6, 7}
    assert all(record["cls_label"] == (record["reg_label"] >= 5) for record in split["train"])


def test_a_table_marks_other_data_and_never_quotes_beside_a_substitute(tmp_path):
    write(tmp_path, content())
    ki_archive(tmp_path)
    options = ["--data-dir", tmp_path, "--methods", "erm", "--seeds", 1, "--set", "width=16"]
    finished = smoke(tmp_path / "out", *options, table="2", datasets=["ec50-assay", "ki-size"])
    assert finished.code == 0
    assert all(words in finished.out for words in ("EC50-Assay (a)", "Ki-Size (b)", "(b) This data is a substitute"))
    assert pd.read_csv(tmp_path / "out" / "table2.csv").iid_test.notna().all()
    beside = (tmp_path / "out" / "table2-vs-paper.md").read_text()
    assert "75.57" in beside
    assert "74.00" not in beside


def test_the_data_command(tmp_path):
    write(tmp_path, content(), "lbap_core_ec50_size.json")
    assert "needs lbap_core_ec50_assay.json" in run("data", "--data-dir", tmp_path).out
    assert "data prepare ec50-assay" in run("data", "describe", "ec50-assay", "--data-dir", tmp_path).out
    described = run("data", "prepare", "ec50-size", "--data-dir", tmp_path).out
    assert all(
        words in described for words in ("ready", "CC BY-SA", "largest molecules", "39 per node", "Class active")
    )

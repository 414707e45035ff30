import networkx as nx
import numpy as np
import pytest

import published
from sugarbench.benchmark.planning.plan import Choices, make_plan
from sugarbench.benchmark.planning.table import find_tables
from sugarbench.datasets import load_dataset
from sugarbench.datasets.core.groups import by_environment
from sugarbench.datasets.good import hiv, motif
from sugarbench.datasets.molecules.features import UnreadableError, rdkit_session


def test_motif_basis_has_the_published_sizes_and_bases():
    data = load_dataset("good-motif-basis")
    sizes = {name: len(split) for name, split in data.splits.items()}
    assert sizes == {"train": 18000, "id_val": 3000, "iid_test": 3000, "val": 3000, "test": 3000}
    assert [split.fields["base"].unique().tolist() for split in (data.train, data.val, data.test)] == [
        [0, 1, 2],
        [3],
        [4],
    ]
    assert (data.train.fields[data.environment] == data.train.fields["base"]).all()


def drawn(part, count=900):
    rng = np.random.RandomState(0)
    return [motif.draw_graph(rng, part) for _ in range(count)]


def class_of_motif(graph):
    shape = nx.Graph(graph["edge_index"].T[graph["edge_gt"]].tolist())
    return 1 if shape.number_of_edges() == 5 else 0 if any(nx.triangles(shape).values()) else 2


def test_the_motif_gives_the_label_but_for_the_noise():
    graphs = drawn(motif.parts_of("size", False)[0])
    assert np.mean([class_of_motif(graph) == graph["y"] for graph in graphs]) == pytest.approx(0.933, abs=0.025)
    assert all(nx.is_connected(nx.Graph(graph["edge_index"].T.tolist())) for graph in graphs)


@pytest.mark.parametrize(("part", "share"), [(2, 0.95 + 0.05 / 3), (3, 0.3 + 0.7 / 3), (4, 1 / 3)])
def test_the_concept_shifts_bias(part, share):
    by_base = drawn(motif.parts_of("basis", True)[part])
    assert np.mean([graph["base"] == class_of_motif(graph) for graph in by_base]) == pytest.approx(share, abs=0.05)
    paths = [graph for graph in drawn(motif.parts_of("size", True)[part], 2000) if graph["base"] == motif.PATH]
    is_favoured = [abs(len(graph["x"]) - 5 - (10, 40, 70)[class_of_motif(graph)]) <= 5 for graph in paths]
    assert np.mean(is_favoured) == pytest.approx(share, abs=0.07)


def test_a_covariate_cut_never_parts_a_domain():
    domains = np.split(np.arange(100)[::-1], [30, 79, 82, 89, 93])
    places = hiv.covariate_places(domains)
    assert [set(places[domain]) for domain in domains] == [{0}, {3}, {9}, {hiv.VAL}, {hiv.VAL}, {hiv.TEST}]


def test_the_concept_test_reverses_the_bias_of_training():
    is_active = np.arange(8000) % 2 == 0
    places = hiv.concept_places(np.split(np.arange(8000), 8), is_active, np.random.RandomState(0))
    is_favoured = is_active == (np.arange(8000) < 4000)
    assert is_favoured[places == 0].mean() == pytest.approx(0.95, abs=0.02)
    assert is_favoured[places == hiv.TEST].mean() < 0.1


def test_a_valence_that_rdkit_now_refuses_keeps_its_molecule():
    with rdkit_session():
        borate = hiv.parse_leniently("Cc1ccc([B-2]2(c3ccc(C)cc3)=NCCO2)cc1")
        assert hiv.domain_of(borate, "size") == 19
        assert hiv.domain_of(borate, "scaffold").count("c") == 12
        with pytest.raises(UnreadableError):
            hiv.parse_leniently("c1cc")


def test_hiv_by_size_from_ogbs_files(tmp_path):
    published.ogb_folder(tmp_path, "hiv", ["active"], lambda n, y: [(n % 3 == 0 and 1) or 0])
    data = load_dataset("good-hiv-size", tmp_path)
    assert data.train.node_counts.min() > data.val.node_counts.max()
    assert data.val.node_counts.min() > data.test.node_counts.max()
    assert by_environment(data) is None
    assert sum(map(len, data.splits.values())) == 160


def test_every_row_has_goods_backbone_at_paper_and_one_small_one_at_cpu():
    def shared(profile):
        names = "layer", "depth", "width", "epochs", "batch_size", "virtual_node"
        plan = make_plan(find_tables("good")[0], Choices(profile, datasets=["good-hiv-size"], seeds=[1]))
        return {tuple(run.job.settings[name] for name in names) for run in plan.runs}

    assert shared("paper") == {("gin", 3, 300, 200, 32, True)}
    assert shared("cpu") == {("gin", 3, 64, 10, 32, True)}

"""Runs that are asked for a speed."""

import json

import pytest

from tests.pruning.networks import transformer_block
from tfkd.errors import TfkdError
from tfkd.graph.graph import Graph
from tfkd.mobile.costs.table import CostTable
from tfkd.training import run
from tfkd.training.fitting.checkpoints import Position
from tfkd.training.stages.forecast import stop_if_hopeless


@pytest.fixture
def by_products(tmp_path):
    """A processor on which a product takes a nanosecond in INT8 and two in float, and all else nothing."""
    prices = {"int8 product": 1, "dynamic product": 1.5, "float product": 2}
    (path := tmp_path / "mine.json").write_text(
        CostTable(processor="mine", unit="nanoseconds", prices=prices).model_dump_json()
    )
    return str(path)


def cut_of(folder):
    return Graph.load(next((folder / "networks").glob("*cut*.npz")))


@pytest.mark.parametrize(("aim", "channels"), [({"speedup": 1.9, "over": "int8"}, 16), ({"latency_ms": 100}, 32)])
def test_the_same_ask_gives_the_same_cut(config, by_products, tmp_path, monkeypatch, aim, channels):
    settings = config(student={"cut": aim | {"processor": by_products}})
    for name in "ab":
        monkeypatch.setenv("TFKD_CACHE", str(tmp_path / f"cache-{name}"))
        run(settings, tmp_path / name, export=False)
    first, second = cut_of(tmp_path / "a"), cut_of(tmp_path / "b")
    assert first.fingerprint == second.fingerprint
    assert first.shapes[first.nodes[-2].name][2] == channels


def test_an_ask_out_of_reach_stops_before_any_training(config, by_products, tmp_path):
    with pytest.raises(TfkdError, match=r"Pruning teacher cannot reach 100x: .* \d+\.\d times too slow"):
        run(config(student={"cut": {"speedup": 100, "processor": by_products}}), tmp_path / "run")
    assert "guide passes" not in json.loads((tmp_path / "run/run.json").read_bytes())["stages"]


def test_a_network_with_float_parts_is_cut_trained_and_exported(config, by_products, tmp_path):
    transformer_block().save(source := tmp_path / "transformer.npz")
    cut = {"speedup": 1.05, "over": "int8", "processor": by_products}
    report = run(config(teacher=source, student={"cut": cut}, min_guide_accuracy=0), tmp_path / "run")
    assert report.quantization.mean_cosine > 0.99
    assert cut_of(tmp_path / "run").parameter_count < Graph.load(source).parameter_count


@pytest.mark.parametrize(("steps", "views"), [(4, 2), (20, 5)])
def test_there_is_a_view_for_each_epoch(config, tmp_path, steps, views):
    report = run(config(data={"views": "auto"}, training={"steps": steps}), tmp_path, export=False)
    assert (report.details["training_faces"], report.details["views"]) == (36, views)


@pytest.mark.parametrize(
    ("progress", "seconds", "rate", "stops"),
    [(0.1, 100, 0.4, True), (0.1, 100, 0.5, False), (0.05, 100, 0.1, False), (0.1, 10, 0.1, False)],
)
def test_a_hopeless_student_stops_the_run_while_there_is_time_to_save(progress, seconds, rate, stops):
    position, source = Position(progress=progress, seconds=seconds), {"TAR at 1e-2": 0.9, "TAR at 1e-3": 0.7}
    arguments = "9x", position, {"TAR at 1e-2": rate, "TAR at 1e-3": 0}, source
    if stops:
        with pytest.raises(TfkdError, match=r"9x will not give a usable student.* is 40%, and its source's 90%"):
            stop_if_hopeless(*arguments)
    else:
        assert stop_if_hopeless(*arguments) is None

import json
import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.training import tiny
from tfkd.config import load_config
from tfkd.errors import TfkdError
from tfkd.files import cache_root
from tfkd.graph.graph import Graph
from tfkd.models.families import build_architecture, family_of
from tfkd.runtime.inference.embedder import Embedder, load_embedder
from tfkd.training import run


def test_every_stage_of_the_assistant_method(config, others, tmp_path, shallow_architectures, capsys):
    settings = config(
        method="assistants", teacher="iresnet18", homogeneous=tiny.CUTS, heterogeneous=["mobilefacenet", others[0]]
    )
    report = run(settings, output := tmp_path / "run")
    roles = ["teacher", *["homogeneous"] * 2, *["heterogeneous"] * 2, "source_int8", "baseline"]
    assert [model.role for model in report.models] == [*roles, "student_float", "student_int8"]
    assert all(model.latency_ms and model.size_bytes for model in report.models if model.role != "baseline")
    assert [curve.stage.split()[0] for curve in report.training] == [
        *["pre-training"] * 2, *["tuning"] * 2, "distillation", "distillation,", "quantisation-aware"
    ]  # fmt: skip
    assert sum(report.weight_search.best) == pytest.approx(1)
    assert sum(share.share for share in report.shares) == pytest.approx(2)
    assert report.models[-1].scores.pairs.accuracy.value > 0.9
    assert load_embedder(output).info.provenance["method"] == "assistants"
    assert "student, INT8" in (output / "report.html").read_text()
    logged = EventAccumulator(str(output / "logs" / "distillation")).Reload()
    assert [event.step for event in logged.Tensors("loss")] == [1, 2, 3, 4]
    validation = report.training[-2]
    assert [event.step for event in logged.Tensors("validation/pair_accuracy")] == validation.steps
    assert (validation.steps[0], validation.steps[-1]) == (1, 4)
    assert validation.series["pair accuracy"][-1] == report.models[-2].scores.pairs.accuracy.value

    biometric = [output / "checkpoints", output / "networks", *output.glob("checkpoints/*"), *output.glob("*/*.npy")]
    assert not any(path.stat().st_mode & 0o077 for path in (*biometric, *cache_root().glob("guides/*")))
    assert "Training on the CPU" in capsys.readouterr().err

    written = (output / "student.tflite").stat().st_mtime_ns
    assert run(load_config(output / "config.yaml"), output) == report
    assert (output / "student.tflite").stat().st_mtime_ns == written


def test_online_mode_reports_the_guides_as_they_end(config, others, tmp_path):
    settings = config(
        method="assistants",
        homogeneous=tiny.CUTS,
        heterogeneous=others,
        distill={"mode": "online"},
        assistant_tuning={"steps": 0},
        quantization={"mode": "ranges"},
    )
    report = run(settings, tmp_path / "run")
    assert {"online_teacher", "online_homogeneous", "online_heterogeneous"} <= set(report.training[0].series)
    (trained,) = (tmp_path / "run" / "networks").glob("online-other2*.npz")
    assert (
        0
        < np.abs(Graph.load(trained).nodes[-1].weights["kernel"] - tiny.network(2).nodes[-1].weights["kernel"]).max()
        < 0.01
    )


def test_unlabelled_faces_serve_only_methods_that_need_no_labels(config, people, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for photo in people.glob("*/*"):
        shutil.copy(photo, flat / f"{photo.parent.name}_{photo.name}")
    with pytest.raises(TfkdError, match="`kd` needs labels"):
        run(config(flat, method="kd"), tmp_path / "run")
    report = run(config(flat, min_guide_accuracy=0, quantization={"mode": "none"}), tmp_path / "run")
    assert "without labels" in report.benchmark
    assert load_embedder(tmp_path / "run").info.calibration is None


def test_later_runs_share_the_cut_and_the_guide_passes(config, tmp_path, monkeypatch):
    run(config(), tmp_path / "first", export=False)
    embedded, embed = [], Embedder.embed
    monkeypatch.setattr(Embedder, "embed", lambda self, faces: embedded.append(len(faces)) or embed(self, faces))
    monkeypatch.delattr("tfkd.pruning.cut_to_width")
    report = run(config(seed=1), tmp_path / "second", export=False)
    assert set(embedded) == {20}  # only the student, on the held-out people
    assert report.models[-1].role == "student_float"
    assert not (tmp_path / "second" / "student.tflite").exists()


@pytest.mark.parametrize(
    ("changes", "end", "steps"),
    [
        ({"training": {"steps": None, "epochs": 2}}, "steps", 9),
        ({"training": {"steps": 999, "stop_loss": 1.0}}, "loss", 20),
    ],
)
def test_end_conditions(config, tmp_path, changes, end, steps):
    details = run(config(**changes), tmp_path, export=False).details
    assert (details["ended_by"], details["steps"]) == (end, steps)


@pytest.mark.parametrize(("method", "width", "views"), [("feature_similarity", 1, 1), ("feature", 0.25, 3)])
def test_a_cut_that_starts_below_the_stop_loss_needs_one_view(config, tmp_path, method, width, views):
    settings = config(
        method=method, student={"cut": {"width": width}}, data={"views": 3}, training={"stop_loss": 0.001}
    )
    report = run(settings, tmp_path, export=False)
    assert (report.details["views"], report.notes) == (views, [])


def test_the_schedule_fits_itself_to_the_budget(config, tmp_path, slow_steps):
    report = run(config(budget_minutes=10, training={"steps": None}, quantization={"steps": None}), tmp_path)
    assert report.details["ended_by"] == "time"
    assert 9.5 < report.details["minutes"] < 10.4
    assert report.training[-1].stage == "quantisation-aware training"
    rates = json.loads((tmp_path / "run.json").read_text())["stages"]["distillation"]["training"]["curves"]
    assert rates["learning_rate"][-1] < 0.01 * max(rates["learning_rate"])


def test_a_network_that_never_passes_its_test_stops_the_run(config, tmp_path, shallow_architectures):
    other = tiny.write_people(tmp_path / "other", range(20, 40), 3)
    pretraining = {"dataset": str(other), "steps": 1, "learning_rate": 1e-9, "rounds": 2, "min_accuracy": 0.99}
    with pytest.raises(TfkdError, match=r"iresnet18 scores \d+.\d% on held-out images after 2 rounds"):
        run(config(teacher="iresnet18", pretraining=pretraining), tmp_path / "run")


@pytest.mark.parametrize("recipe", ["assistants_published", "adadistill_published", "spkd_published"])
def test_published_recipes_take_a_few_steps(recipe, people, tmp_path):
    """The networks are narrowed, and the guides come as files, since each one that is trained must be traced."""
    published = load_config(recipe)

    def narrowed(spec, seed):
        graph = build_architecture(f"{spec.model.partition('_x')[0]}_x0.02", 16, seed)
        graph.save(path := tmp_path / f"{spec.model}.npz")
        return {"model": str(path), "family": family_of(spec.model)}

    changes = {
        "data.path": str(people),
        "data.views": 1,
        "min_guide_accuracy": 0,
        "teacher": narrowed(published.teacher, 0),
        "homogeneous": [narrowed(spec, 1 + seed) for seed, spec in enumerate(published.homogeneous)],
        "heterogeneous": [narrowed(spec, 0) for spec in published.heterogeneous],
        "student.model": f"{published.student.model}_x0.125",
        "student.pretrain": False,
        "training.steps": 3,
        "training.batch_size": 4,
    }
    report = run(load_config(recipe, changes), tmp_path / "run", export=False)
    assert report.details["steps"] == 3
    assert len(report.models) == len(published.guides) + 2
    assert np.isfinite(report.training[0].series["loss"]).all()


@pytest.mark.parametrize("method", ["none", "margin", "spkd"])  # the other four run in other tests
def test_each_method_gives_an_int8_student(config, tmp_path, method, monkeypatch):
    monkeypatch.setattr("tfkd.evaluation.report.page.render_page", lambda *_: "")  # the charts take longer than the run
    student = {"cut": {"width": 0.5}, "layer_norm": method == "spkd"}
    report = run(config(method=method, student=student), tmp_path)
    assert report.models[-1].role == "student_int8"
    assert report.models[-1].scores.pairs.accuracy.value > 0.9

"""The README's and the guides' examples, as they are written. Those that train stop once their config is accepted."""

import dataclasses
import importlib
import os
import shutil
from contextlib import suppress

import numpy as np
import pytest

from tests import examples
from tests.training.test_plugins import forget_plugins
from tfkd import export
from tfkd.config import load_config
from tfkd.files import file_sha256
from tfkd.models.families import build_architecture
from tfkd.models.loading import load_graph
from tfkd.runtime.inference import named
from tfkd.runtime.photos.parallel import OPERATOR_THREADS
from tfkd.runtime.recognizer import Recognizer


class WouldTrain(Exception):
    pass


def copy_people(source, count, target):
    for person in sorted(source.iterdir())[:count]:
        shutil.copytree(person, target / person.name, copy_function=shutil.copyfile)


@pytest.fixture(scope="module")
def users_files(shared, tmp_path_factory):
    """An export stands in for a finished run."""
    folder, stock = tmp_path_factory.mktemp("user"), shared / "models/mobilefacenet.tflite"
    for name, count in (("photos", 10), ("staff", 2), ("holiday", 1)):
        copy_people(shared / "data/lfw-photos", count, folder / name)
    for name in ("people", "other-photos"):
        copy_people(shared / "data/celeba-aligned", 12, folder / name)
    own = sorted(min((folder / "staff").iterdir()).iterdir())
    for name, photo in zip(("a.jpg", "b.jpg", "b.heic", "party.jpg", "photo.jpg"), own[:2] * 3, strict=False):
        shutil.copyfile(photo, folder / name)
    for name in ("model.tflite", "model.onnx", "mobilefacenet.tflite", "minifasnet_v2.onnx", "minifasnet_v1se.onnx"):
        source = {"model.tflite": stock, "model.onnx": shared / "models/edgeface_xxs.onnx"}.get(name)
        shutil.copyfile(source or shared / "models" / name, folder / name)
    (run := folder / "run").mkdir()
    export.main([f"--model={stock}", f"--calibration={folder / 'people'}", f"--output={run / 'student.tflite'}"])
    load_graph(stock, "rgb:-1,1").save(run / "student.npz")
    (run / "config.yaml").write_text(load_config("fast").model_dump_json())
    shutil.copytree(run, folder / "runs/mine")
    shutil.copy(run / "student.tflite", folder)
    person = Recognizer(stock, pixels="rgb:-1,1").embed_people(folder / "staff")[0][:1]
    np.savez(folder / "users.npz", names=["Ada"], embeddings=person)
    return folder


@pytest.fixture
def follow(users_files, shared, tmp_path, monkeypatch, capsys):
    """Runs a page's commands among the user's files, and gives what they print."""

    def would_train(*_):
        raise WouldTrain

    def follow(page):
        for name, text in examples.files(page).items():
            (tmp_path / name).write_text(text)
        assert examples.commands(page)
        for command, *arguments in examples.commands(page):
            with suppress(WouldTrain):
                importlib.import_module(f"tfkd.{command}").main(arguments)
        return capsys.readouterr().out

    shutil.copytree(users_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tfkd.training.run", would_train)
    monkeypatch.setattr("tfkd.comparing.trials.compare", would_train)
    monkeypatch.setenv(OPERATOR_THREADS, os.environ.get(OPERATOR_THREADS, "0"))  # or `train` would set it for good
    copy = shared / "models/sface_dequantized.onnx"  # tests do not go to the model hub
    sface = dataclasses.replace(named.NAMED_MODELS["sface"], file=copy.name, sha256=file_sha256(copy))
    monkeypatch.setitem(named.NAMED_MODELS, "sface", sface)
    yield follow
    forget_plugins()


def test_readme(follow):
    assert "party.jpg: Ahmed" in follow("README.md")


def test_speed_up(follow):
    assert "party.jpg: Ahmed" in follow("docs/guides/speed-up.md")
    assert Recognizer("int8.tflite").verify("a.jpg", "b.jpg").same


def test_move_an_app(follow, tmp_path):
    printed = follow("docs/guides/move-an-app.md")
    assert "new against stored" in printed and "photo.jpg: Ada" in printed
    assert (tmp_path / "vectors/vectors.json").exists()


def test_evaluate(follow, tmp_path):
    shutil.rmtree("photos")  # on which this model's pixels are too close to call
    shutil.move("people", "photos")
    follow("docs/guides/evaluate.md")
    assert "sunglasses" in (tmp_path / "report/report.html").read_text().lower()


def test_recognise(follow, tmp_path):
    assert "party.jpg: A" in follow("docs/guides/recognise.md")
    assert (tmp_path / "named/party.faces.jpg").exists()


def test_recognise_from_python(follow, capsys):
    (code,) = examples.blocks("docs/guides/recognise.md", "python")
    exec(code, {})
    named_face, same, people = capsys.readouterr().out.splitlines()
    assert named_face.startswith("Ada ") and same == "True" and "Ada" in people


def test_methods(follow):
    from tfkd.models.network import to_keras

    follow("docs/guides/methods.md")
    teacher, student = (to_keras(build_architecture("plain_x0.25", seed=seed)) for seed in (0, 1))
    images, before = np.random.default_rng(0).uniform(0, 255, (8, 112, 112, 3)), student.get_weights()[0]
    given = {"teacher": teacher, "student": student, "images": images, "labels": np.arange(8) % 4, "people": 4}
    exec(examples.blocks("docs/guides/methods.md", "python")[-1], given)
    assert not np.array_equal(student.get_weights()[0], before)

"""Whole runs on two logical devices and on two worker processes, against one device."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from tests.pipeline import tiny
from tfkd.backend import keras
from tfkd.models.graph import Graph
from tfkd.training import loop, run
from tfkd.training.checkpoints import Checkpoints
from tfkd.training.workers import Workers

ON_TWO_DEVICES = """
from tfkd.backend import tf
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
from tfkd import train
from tfkd.training.workers import Workers
train.main()
assert Workers().strategy.num_replicas_in_sync == 2
"""


@pytest.fixture
def settings(config, tmp_path):
    settings = config(method="adadistill", training={"optimizer": "sgd", "learning_rate": 0.01})
    (tmp_path / "run.yaml").write_text(settings.model_dump_json())
    run(settings, tmp_path / "one", export=False)
    return settings


def assert_same_student(folder):
    one, two = (Graph.load(folder / name / "student.npz") for name in ("one", "two"))
    start = Graph.load(next(folder.glob("one/networks/cut-of-the-student*.npz")))
    kernels = [graph.nodes[-1].weights["kernel"] for graph in (start, one, two)]
    assert np.abs(kernels[2] - kernels[1]).max() < 0.01 * np.abs(kernels[1] - kernels[0]).max()
    assert (folder / "two" / "student.tflite").exists()


def test_a_run_begun_on_one_device_resumes_on_two(settings, tmp_path, monkeypatch):
    save = Checkpoints.save
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(Checkpoints, "save", lambda *arguments: save(*arguments) or sys.exit())
    with pytest.raises(SystemExit):
        run(settings, tmp_path / "two")
    command = [sys.executable, "-c", ON_TWO_DEVICES, "--config", "run.yaml", "--output", "two"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert_same_student(tmp_path)


def test_two_workers(settings, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "tfkd.train", "--config", "run.yaml", "--output", "two"],
            cwd=tmp_path,
            env=os.environ
            | {
                "TFKD_CACHE": str(tmp_path / "cache"),
                "TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
            },
        )
        for index in range(2)
    ]
    try:
        assert [worker.wait(300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert_same_student(tmp_path)


def test_a_mixed_precision_run_exports(config, tmp_path, monkeypatch):
    optimizers, traced_step = [], loop._traced_step
    monkeypatch.setattr(Workers, "has_gpu", True)
    monkeypatch.setattr(
        loop, "_traced_step", lambda model, *rest: optimizers.append(model.optimizer) or traced_step(model, *rest)
    )
    tiny.network(7).save(teacher := tmp_path / "uncached.npz")
    report = run(config(teacher=teacher, method="kd"), tmp_path / "run")
    assert report.models[0].top1 == 1  # so centres from TensorFlow's pass fit embeddings from LiteRT's
    assert [isinstance(each, keras.mixed_precision.LossScaleOptimizer) for each in optimizers] == [True, False]
    assert report.quantization.mean_cosine > 0.99

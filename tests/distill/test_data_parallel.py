import numpy as np
import pytest

from tests.training import tiny
from tfkd.backend import keras, tf
from tfkd.distill import data_parallel
from tfkd.distill.distiller import Distiller
from tfkd.distill.guide import Guide
from tfkd.distill.settings import DistillSettings
from tfkd.models.network import to_keras

FACES = 14  # which three shards cannot share equally


@pytest.mark.parametrize(("batch_norm", "expected_passes"), [(False, [4, 5, 5]), (True, [FACES])])
def test_shards_give_the_update_of_the_whole_batch(monkeypatch, batch_norm, expected_passes):
    batch = {
        "images": tf.constant(np.stack([tiny.face(person, 0) for person in range(FACES)])),
        "labels": tf.range(FACES),
        "guides": {"teacher": tf.constant(np.random.default_rng(0).standard_normal((FACES, 16), np.float32))},
    }

    def step():
        student, passes = to_keras(tiny.network(0, batch_norm=batch_norm)), []
        settings = DistillSettings(method="feature", terms={"spkd": {}, "self_distillation": {}})
        distiller = Distiller(student, [Guide("teacher", width=16, shares_space=True)], settings)
        distiller.compile(keras.optimizers.SGD(0.1))
        call = student.layers[1].call
        student.layers[1].call = lambda x, **options: passes.append(len(x)) or call(x, **options)
        distiller.train_step(batch)
        return np.concatenate([weight.ravel() for weight in student.get_weights()]), passes

    monkeypatch.setattr(data_parallel, "core_count", lambda: 8)
    monkeypatch.delenv(data_parallel.OPERATOR_THREADS, raising=False)
    whole, passes = step()
    assert passes == [FACES]
    monkeypatch.setenv(data_parallel.OPERATOR_THREADS, "1")
    shared, passes = step()
    assert passes == expected_passes
    np.testing.assert_allclose(shared, whole, atol=1e-5)

"""Tiny students, guides and batches."""

import numpy as np

from tfkd.backend import keras
from tfkd.distill.distiller import Distiller
from tfkd.distill.guide import Guide
from tfkd.distill.settings import DistillSettings

CLASSES, WIDTH = 7, 6
LABELS = np.array([2, 0, 2, 5, 2, 6, 0, 3])
CAST = {
    "big": ("teacher", WIDTH),
    "half": ("homogeneous", WIDTH),
    "quarter": ("homogeneous", 5),
    "other net": ("heterogeneous", 9),
    "third": ("heterogeneous", 4),
    "encoder": ("extra", 11),
}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def linear_network(matrix):
    inputs = keras.Input(matrix.shape[:1])
    layer = keras.layers.Dense(matrix.shape[1], use_bias=False)
    model = keras.Model(inputs, layer(inputs))
    layer.set_weights([matrix])
    return model


def identity_student():
    """Its images are its embeddings."""
    return linear_network(np.eye(WIDTH, dtype=np.float32))


def convolutional_student(batch_norm=True):
    keras.utils.set_random_seed(0)
    layers = [keras.Input((8, 8, 3)), keras.layers.Conv2D(4, 3, activation="tanh")]
    layers += [keras.layers.BatchNormalization()] if batch_norm else []
    return keras.Sequential([*layers, keras.layers.Conv2D(4, 3), keras.layers.Flatten(), keras.layers.Dense(WIDTH)])


def guides(live=False):
    return [
        Guide(
            name,
            role,
            noise(CLASSES, width, seed=index),
            linear_network(noise(WIDTH, width, seed=index)) if live else None,
        )
        for index, (name, (role, width)) in enumerate(CAST.items())
    ]


def batch(seed=10, images=None, labels=LABELS):
    return {
        "images": noise(len(labels), WIDTH, seed=seed) if images is None else images,
        "labels": labels,
        "guides": {
            name: noise(len(labels), width, seed=100 * seed + index)
            for index, (name, (_, width)) in enumerate(CAST.items())
        },
    }


STUDENT_CENTRES = noise(CLASSES, WIDTH, seed=77)
ENSEMBLE_WEIGHTS = (0.5, 0.2, 0.3)


def distiller(method, student=None, cast=None, samples=(), learning_rate=0.0, **options):
    model = Distiller(
        student or identity_student(),
        guides() if cast is None else cast,
        DistillSettings(method=method, **options),
        samples=samples,
        student_centres=STUDENT_CENTRES,
        ensemble_weights=ENSEMBLE_WEIGHTS,
    )
    model.compile(keras.optimizers.SGD(learning_rate))
    model.set_progress(1.0)
    return model


def step(model, data):
    model.reset_metrics()
    return {name: float(value) for name, value in model.train_step(data).items()}

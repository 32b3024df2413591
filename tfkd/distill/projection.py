"""Linear maps between embedding spaces, used in training only."""

import numpy as np

from tfkd.backend import tf

RIDGE = 1e-2  # of the mean variance; a few hundred samples barely determine a map between 200 dimensions


def fit_least_squares(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    sources = sources.astype(np.float64)
    gram = sources.T @ sources
    ridge = RIDGE * np.trace(gram) / len(gram) + 1e-12
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), sources.T @ targets)


def random_rotation(shape: tuple[int, int], generator: np.random.Generator) -> np.ndarray:
    """A map that keeps angles as far as its shape allows."""
    columns = np.linalg.qr(generator.standard_normal((max(shape), min(shape)))).Q
    return columns if columns.shape == shape else columns.T


def at_unit_scale(matrix: np.ndarray) -> tf.Tensor:
    """Only directions count after a projection, so its entries can be about 1: a learning rate is then relative."""
    return tf.constant(matrix / max(np.sqrt(np.mean(np.square(matrix))), 1e-30), tf.float32)

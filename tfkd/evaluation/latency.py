"""Time per face, on one thread."""

import time
from collections.abc import Sequence

import numpy as np

from tfkd.runtime.embedder import FACE_SHAPE, Embedder

_ROUNDS = 5


def measure_latencies(embedders: Sequence[Embedder], seconds: float = 0.5) -> list[float]:
    """Milliseconds per face for each model, measured for about `seconds` each.

    It counts the thread's own processor time, so that other programs do not add to it, and the models take turns, so
    that a change of clock speed touches all alike. A model with a fixed batch embeds that many faces in a run.
    """
    rounds = [[_take_turn(embedder, seconds / _ROUNDS) for embedder in embedders] for _ in range(_ROUNDS)]
    return np.median(rounds, axis=0).tolist()


def _take_turn(embedder: Embedder, seconds: float) -> float:
    batch = np.random.default_rng(0).integers(256, size=(embedder.batch_size, *FACE_SHAPE), dtype=np.uint8)
    embedder.embed(batch)  # brings its weights back into the cache
    faces, spent, start = 0, 0.0, time.thread_time()
    while spent <= seconds:
        faces += len(embedder.embed(batch))
        spent = time.thread_time() - start
    return 1000 * spent / faces

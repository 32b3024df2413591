"""Time per face, on one thread."""

import time
from collections.abc import Sequence

import numpy as np

from tfkd.runtime.embedder import FACE_SHAPE, Embedder

_MIN_ROUNDS = 5
_RUNS_PER_TURN = 3


def measure_latencies(embedders: Sequence[Embedder], seconds: float = 0.5) -> list[float]:
    """Milliseconds per face for each model, measured for about `seconds` each.

    The models take turns, so that a busy spell slows all alike, and each figure is the median of its turns' best runs.
    A model with a fixed batch embeds that many faces in a run.
    """
    random = np.random.default_rng(0)
    batches = [random.integers(256, size=(model.batch_size, *FACE_SHAPE), dtype=np.uint8) for model in embedders]
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + seconds * len(embedders)
    while len(rounds) < _MIN_ROUNDS or time.perf_counter() < deadline:
        rounds.append([_take_turn(model, batch) for model, batch in zip(embedders, batches, strict=True)])
    return np.median(rounds, axis=0).tolist()


def _take_turn(embedder: Embedder, batch: np.ndarray) -> float:
    durations = []
    for _ in range(_RUNS_PER_TURN):
        start = time.perf_counter()
        embedder.embed(batch)
        durations.append(time.perf_counter() - start)
    return 1000 * min(durations) / len(batch)

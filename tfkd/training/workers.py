"""The devices and machines that train together, chosen from what is present."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from tfkd.errors import TfkdError


class Workers:
    """One process, or those that `TF_CONFIG` lists. TensorFlow is loaded only once it is needed."""

    def __init__(self) -> None:
        self.rank, self.count = 0, 1
        try:
            if cluster := (settings := json.loads(os.environ.get("TF_CONFIG") or "{}")).get("cluster"):
                tasks = [(kind, index) for kind in ("chief", "worker") for index in range(len(cluster.get(kind, ())))]
                self.rank, self.count = tasks.index((settings["task"]["type"], settings["task"]["index"])), len(tasks)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise TfkdError(
                "TF_CONFIG does not give a `cluster` of workers and this `task`. Mend or unset it."
            ) from error

    @property
    def is_chief(self) -> bool:
        return self.rank == 0

    @property
    def strategy(self) -> Any:
        return _strategy(self.count > 1)

    @property
    def has_gpu(self) -> bool:
        from tfkd.backend import tf

        return bool(tf.config.get_visible_devices("GPU"))

    def agree(self, *values: float) -> Sequence[float]:
        """The chief's values. Every worker must call this at the same point, and waits for the others there."""
        if self.count == 1:
            return values
        from tfkd.backend import tf

        replicas = self.strategy.num_replicas_in_sync // self.count
        own = tf.constant(values, tf.float64) * (self.is_chief / replicas)
        spread = self.strategy.experimental_distribute_values_from_function(lambda _: own)
        return self.strategy.reduce("SUM", spread, axis=None).numpy().tolist()

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Waits for all the workers, and turns the loss of one into a message."""
        if self.count == 1:
            yield
            return
        from tfkd.backend import tf

        errors = tf.errors
        try:
            self.agree(0)
            yield
        except (
            errors.UnavailableError,
            errors.AbortedError,
            errors.CancelledError,
            errors.DeadlineExceededError,
        ) as error:
            raise TfkdError(
                "Another worker stopped or cannot be reached. Finished work is kept; start all the workers again."
            ) from error


@cache  # a process can join a cluster only once
def _strategy(several_machines: bool) -> Any:
    from tfkd.backend import native_logs_silenced, tf

    with native_logs_silenced():
        if several_machines:
            return tf.distribute.MultiWorkerMirroredStrategy()
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else tf.distribute.get_strategy()

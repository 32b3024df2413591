"""Applies a step on every replica, or on none."""

from collections.abc import Sequence
from typing import Any

from tfkd.backend import keras, tf


def apply_or_undo(
    sound: tf.Tensor,
    optimizer: keras.optimizers.Optimizer,
    gradients: Sequence[tuple[tf.Tensor, tf.Variable]],
    writes: Sequence[tuple[tf.Variable, tf.Tensor, tf.Tensor]],
    earlier_state: Sequence[tuple[tf.Variable, tf.Tensor]],
) -> None:
    """Applies `gradients` and `writes` if `sound`. Otherwise puts back the statistics that the forward pass moved."""

    def restore(state: Sequence[tuple[tf.Variable, tf.Tensor]]) -> None:
        for variable, value in state:
            variable.assign(value)

    def write(table: tf.Variable, indices: tf.Tensor, rows: tf.Tensor) -> None:
        table.scatter_nd_update(indices[:, None], rows)

    # The optimizer makes replicas wait for each other, which they cannot do inside a branch of their own.
    def across_replicas(strategy: tf.distribute.Strategy, sound: Any, gradients: Any, writes: Any, state: Any) -> None:
        def first(value: Any) -> tf.Tensor:
            return strategy.experimental_local_results(value)[0]

        def apply() -> None:
            if gradients:
                strategy.extended.call_for_each_replica(optimizer.apply_gradients, (gradients,))
            else:  # only quantisation ranges are being trained
                optimizer.iterations.assign_add(1)
            for table, indices, rows in writes:
                strategy.extended.update(table, write, (first(indices), first(rows)))

        def undo() -> None:
            strategy.extended.call_for_each_replica(restore, (state,))

        tf.cond(first(sound), apply, undo)

    tf.distribute.get_replica_context().merge_call(across_replicas, (sound, gradients, writes, earlier_state))

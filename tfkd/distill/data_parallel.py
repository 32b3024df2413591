"""A batch shared among CPU cores, each taking its faces through the whole network.

TensorFlow's usual way, sharing each operator, makes the cores wait for each other hundreds of times a step.
"""

import os

from tfkd.backend import keras, tf
from tfkd.runtime.photos.parallel import OPERATOR_THREADS, core_count

_FEWEST_FACES = 4  # in a shard


def run_in_shards(network: keras.Model, images: tf.Tensor, training: bool, *, stateless: bool) -> list[tf.Tensor]:
    """The network's outputs. The batch is split where operators have one thread each and the result stays the same."""
    alone = not tf.distribute.has_strategy() and not tf.config.get_visible_devices("GPU")
    count = images.shape[0] or 0
    shards = min(core_count(), count // _FEWEST_FACES)
    if not (stateless and alone and shards > 1 and os.environ.get(OPERATOR_THREADS) == "1"):
        return tf.nest.flatten(network(images, training=training))
    parts = tf.split(images, [(count + shard) // shards for shard in range(shards)])
    outputs = [tf.nest.flatten(network(part, training=training)) for part in parts]
    return [tf.concat(each, 0) for each in zip(*outputs, strict=True)]

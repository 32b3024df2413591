"""Sampled class centres (Partial FC, An et al., 2022)."""

import math
from dataclasses import dataclass

from tfkd.backend import tf


@dataclass(frozen=True)
class ClassSample:
    """The classes that one step sees, in rising order; `None` is all of them."""

    classes: tf.Tensor | None = None

    @classmethod
    def draw(cls, labels: tf.Tensor, class_count: int, rate: float, seed: tf.Tensor) -> "ClassSample":
        """Every class in `labels`, and random others up to `rate` of all. One seed gives one sample on any replica."""
        present = tf.unique(labels).y
        priority = tf.random.stateless_uniform((class_count,), seed, alg="philox")
        priority = tf.tensor_scatter_nd_update(priority, present[:, None], tf.fill(tf.shape(present), 2.0))
        size = tf.maximum(math.ceil(rate * class_count), tf.size(present))
        return cls(tf.sort(tf.math.top_k(priority, size, sorted=False).indices))

    def rows(self, centres: tf.Variable) -> tf.Tensor:
        return tf.convert_to_tensor(centres) if self.classes is None else tf.gather(centres, self.classes)

    def places(self, labels: tf.Tensor) -> tf.Tensor:
        """Where each label's centre lies among `rows`."""
        return labels if self.classes is None else tf.searchsorted(self.classes, labels)

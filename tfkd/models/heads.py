"""Margin-softmax heads. They compute in float32 whatever the precision policy, and their gradients are finite."""

import math
from dataclasses import dataclass

from tfkd.backend import tf

SMALLEST_SQUARED_SINE = 1e-7  # the sine's gradient is infinite at 0


@dataclass(frozen=True)
class MarginHead:
    scale: float
    margin: float

    def penalise(self, cosine: tf.Tensor) -> tf.Tensor:
        """The cosine to a sample's own centre, with the margin applied."""
        raise NotImplementedError

    def logits(self, embeddings: tf.Tensor, centres: tf.Tensor) -> tf.Tensor:
        """Margin-free logits, `[samples, classes]`, of unit embeddings and unit centres."""
        return tf.matmul(self.scale * tf.cast(embeddings, tf.float32), tf.cast(centres, tf.float32), transpose_b=True)

    def cross_entropy(self, logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """Each sample's loss, from margin-free logits."""
        places = tf.stack([tf.range(tf.size(targets)), targets], axis=1)
        cosine = tf.clip_by_value(tf.gather_nd(logits, places) / self.scale, -1, 1)
        penalised = tf.tensor_scatter_nd_update(logits, places, self.scale * self.penalise(cosine))
        return tf.nn.sparse_softmax_cross_entropy_with_logits(targets, penalised)


class ArcFace(MarginHead):
    """`cos(angle + margin)` (Deng et al., 2019)."""

    def penalise(self, cosine: tf.Tensor) -> tf.Tensor:
        sine = tf.sqrt(tf.maximum(1 - tf.square(cosine), SMALLEST_SQUARED_SINE))
        widened = cosine * math.cos(self.margin) - sine * math.sin(self.margin)
        # Past half a turn the widened cosine would rise again, and reward a worse angle.
        return tf.where(cosine > -math.cos(self.margin), widened, cosine - self.margin * math.sin(self.margin))


class CosFace(MarginHead):
    """`cos(angle) - margin` (Wang et al., 2018)."""

    def penalise(self, cosine: tf.Tensor) -> tf.Tensor:
        return cosine - self.margin


HEADS: dict[str, type[MarginHead]] = {"arcface": ArcFace, "cosface": CosFace}

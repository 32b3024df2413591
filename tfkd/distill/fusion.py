"""How the members of an assistant ensemble share each sample."""

from collections.abc import Sequence

from tfkd.backend import tf
from tfkd.distill.settings import Fusion


def distances_to_teacher(members: Sequence[tf.Tensor], teacher: tf.Tensor) -> tf.Tensor:
    """Euclidean distances between probabilities, `[members, samples]`."""
    # A confident guide's top probability rounds to 1. Differences add up to 0, so the others give that one exactly.
    others = tf.one_hot(tf.argmax(teacher, axis=1), tf.shape(teacher)[1], on_value=0.0, off_value=1.0)
    squares = []
    for member in members:
        difference = (member - teacher) * others
        squares.append(tf.reduce_sum(tf.square(difference), axis=1) + tf.square(tf.reduce_sum(difference, axis=1)))
    return tf.sqrt(tf.stack(squares))


def fusion_shares(rule: Fusion, members: Sequence[tf.Tensor], teacher: tf.Tensor) -> tf.Tensor:
    """Each member's share of each sample, `[members, samples]`, from probabilities. No gradient flows through it."""
    if rule == "mean":
        return tf.fill((len(members), tf.shape(teacher)[0]), 1 / len(members))
    distances = distances_to_teacher(members, teacher)
    if rule == "distance":
        scores = tf.where(tf.reduce_max(distances, axis=0) == 0, 1.0, distances)
    else:
        scores = tf.where(distances == 0, 1.0, tf.reduce_min(distances, axis=0) / distances)
    return tf.stop_gradient(scores / tf.reduce_sum(scores, axis=0))


def fuse(shares: tf.Tensor, members: Sequence[tf.Tensor]) -> tf.Tensor:
    """The share-weighted sum of the members' logits or probabilities."""
    return tf.add_n([shares[index, :, None] * member for index, member in enumerate(members)])

from pydantic import Field, NonNegativeFloat

from tfkd.distill.term import Step, Tensor
from tfkd.distill.terms.spkd import SPKD


class CrossModal(SPKD):
    """The similarity loss against general image encoders, on embeddings less their batch mean.

    To such an encoder all faces look alike, and a student that copied its raw cosines would merge everyone.
    """

    guides: dict[str, NonNegativeFloat] = Field(
        default={"extra": 1.0}, description="A weight per encoder's name, or role."
    )

    def compared(self, embeddings: Tensor, step: Step) -> Tensor:
        from tfkd.backend import tf

        mean = tf.reduce_mean(step.of_all_replicas(tf.stop_gradient(embeddings)), axis=0)
        return tf.math.l2_normalize(embeddings - mean, axis=1, epsilon=1e-6)

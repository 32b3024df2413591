from tfkd.distill.term import Loss, Setup, Step, Tensor
from tfkd.distill.terms.kl import KL


class Dynamic(KL):
    """The KL term, weighted per sample by its difficulty: one less the student's softened probability of the label."""

    def build(self, setup: Setup) -> Loss:
        from tfkd.backend import tf

        divergence = super().build(setup)
        temperature = setup.settings.temperature_of("teacher")

        def loss(step: Step) -> Tensor:
            ease = tf.exp(tf.gather(step.log_probabilities(temperature), step.targets, batch_dims=1))
            return tf.stop_gradient(1 - ease) * divergence(step)

        return loss

from tfkd.distill.term import GuidedTerm, Loss, Setup, Step, Tensor


class SPKD(GuidedTerm):
    """Mean squared difference between a guide's and the student's batch cosine matrices (Tung and Mori)."""

    def compared(self, embeddings: Tensor, step: Step) -> Tensor:
        """The unit vectors whose cosines are compared."""
        return embeddings

    def build(self, setup: Setup) -> Loss:
        from tfkd.backend import tf

        weights = setup.cast.weights_by_name(self.guides)

        def loss(step: Step) -> Tensor:
            def cosines(embeddings: Tensor) -> Tensor:
                rows = self.compared(embeddings, step)
                return tf.matmul(rows, step.of_all_replicas(tf.stop_gradient(rows)), transpose_b=True)

            student = cosines(step.embedding)
            value = sum(
                weight * tf.reduce_mean(tf.square(student - cosines(step.guides.embedding(name))), axis=1)
                for name, weight in weights.items()
            )
            # The matrices are symmetric, so twice the rows' gradient is the whole, and none crosses between replicas.
            return 2 * value - tf.stop_gradient(value)

        return loss

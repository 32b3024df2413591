from tfkd.distill.term import GuidedTerm, Loss, Setup, Step, Tensor


class Feature(GuidedTerm):
    """One less the cosine between the student's embedding and each guide's. Needs no labels."""

    def build(self, setup: Setup) -> Loss:
        from tfkd.backend import tf

        weights = setup.cast.weights_by_name(self.guides)
        bridges = {name: setup.bridge_to(name) for name in weights}

        def loss(step: Step) -> Tensor:
            return sum(
                weight * (1 - tf.reduce_sum(bridges[name](step) * step.guides.embedding(name), axis=1))
                for name, weight in weights.items()
            )

        return loss

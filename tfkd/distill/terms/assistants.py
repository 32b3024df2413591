from pydantic import Field, NonNegativeFloat

from tfkd.distill.term import SOURCES, Loss, Needs, Setup, Step, Tensor, Term


class Assistants(Term):
    """`sum_i (1 - l_i) * CE + l_i * t_i^2 * KL_i` over the teacher and the two fused assistant ensembles."""

    labels: NonNegativeFloat = Field(default=1.0, description="Scales the CE part; 1 is the published form.")

    @property
    def needs(self) -> Needs:
        return Needs(labels=True, guides=frozenset(SOURCES))

    def build(self, setup: Setup) -> Loss:
        setup.cast.check_ensembles()
        setup.cast.prepare_centres(*SOURCES)
        setup.add_student_head()
        weights = setup.ensemble_weights()

        def loss(step: Step) -> Tensor:
            return sum(
                self.labels * (1 - weight) * step.cross_entropy + weight * step.divergence(source)
                for source, weight in zip(SOURCES, weights, strict=True)
            )

        return loss

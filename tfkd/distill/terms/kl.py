from tfkd.distill.term import Loss, Needs, Setup, Term


class KL(Term):
    """`T^2 * KL(teacher || student)` on softened, margin-free class logits (Hinton et al.)."""

    @property
    def needs(self) -> Needs:
        return Needs(labels=True, guides=frozenset({"teacher"}))

    def build(self, setup: Setup) -> Loss:
        setup.cast.prepare_centres("teacher")
        setup.add_student_head()
        return lambda step: step.divergence("teacher")

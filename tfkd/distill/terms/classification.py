from tfkd.distill.term import Loss, Needs, Setup, Term


class Classification(Term):
    """Margin softmax against the student's own learned centres (ArcFace, Deng et al.; CosFace, Wang et al.)."""

    @property
    def needs(self) -> Needs:
        return Needs(labels=True)

    def build(self, setup: Setup) -> Loss:
        setup.add_student_head()
        return lambda step: step.cross_entropy

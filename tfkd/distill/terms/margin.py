from tfkd.distill.term import Loss, Needs, Setup, Term


class Margin(Term):
    """Margin softmax against the teacher's fixed class centres (MarginDistillation, Svitov and Alyamkin)."""

    @property
    def needs(self) -> Needs:
        return Needs(labels=True, guides=frozenset({"teacher"}))

    def build(self, setup: Setup) -> Loss:
        setup.cast.prepare_centres("teacher")
        teacher = setup.cast.teacher.name
        bridge = setup.bridge_to(teacher)
        return lambda step: step.margin_loss(bridge(step), step.guides.centres(teacher))

from pydantic import Field

from tfkd.distill.term import Loss, Needs, Setup, Step, Tensor, Term


class AdaDistill(Term):
    """Margin softmax against centres that follow the teacher's embeddings (Boutros et al., arXiv 2407.01332)."""

    hard_samples: bool = Field(default=True, description="Whether samples far from their centre move it further.")

    @property
    def needs(self) -> Needs:
        return Needs(labels=True, guides=frozenset({"teacher"}))

    def build(self, setup: Setup) -> Loss:
        from tfkd.backend import tf

        guide = setup.cast.teacher
        bridge = setup.bridge_to(guide.name)
        # Rows have unit length, or are zero until their class's first visit.
        centres = setup.add_state("adadistill_centres", tf.zeros((setup.classes, guide.embedding_size)))

        def agreement(first: Tensor, second: Tensor) -> Tensor:
            return tf.clip_by_value(tf.reduce_sum(first * second, axis=1, keepdims=True), 0, 1)

        def loss(step: Step) -> Tensor:
            student, teacher = bridge(step), step.guides.embedding(guide.name)
            old = tf.gather(centres, step.labels)
            visited = tf.cast(tf.reduce_any(old != 0, axis=1, keepdims=True), tf.float32)
            momentum = agreement(student, teacher) * (agreement(old, teacher) if self.hard_samples else visited)
            proposals = step.of_all_replicas(tf.stop_gradient(momentum * old + (1 - momentum) * teacher))

            classes, class_of_sample = tf.unique(step.all_labels)
            new = tf.math.l2_normalize(tf.math.unsorted_segment_sum(proposals, class_of_sample, tf.size(classes)), 1)
            step.write_rows(centres, classes, new)
            current = tf.tensor_scatter_nd_update(step.sample.rows(centres), step.sample.places(classes)[:, None], new)
            return step.margin_loss(student, current)

        return loss

from typing import Annotated

from pydantic import Field

from tfkd.distill.term import Loss, Needs, Setup, Step, Tensor, Term

GRID = 3  # a face's parts keep their places, so some layout must survive the pooling


class SelfDistillation(Term):
    """The student's embedding supervises its shallower feature maps, each pooled and projected in training only."""

    depths: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(
        default=(0.5, 0.75), min_length=1, description="Which feature maps, as shares of the student's depth."
    )

    @property
    def needs(self) -> Needs:
        return Needs()

    def build(self, setup: Setup) -> Loss:
        from tfkd.backend import tf

        def deep(step: Step) -> Tensor:
            return tf.stop_gradient(step.embedding)

        def shallow_exit(depth: float) -> Loss:
            index, (height, width, channels) = setup.tap(depth)
            rows, columns = min(GRID, height), min(GRID, width)
            stride = (height // rows, width // columns)
            window = (height - (rows - 1) * stride[0], width - (columns - 1) * stride[1])
            size = rows * columns * channels

            def pooled(step: Step) -> Tensor:
                cells = tf.nn.avg_pool2d(step.feature_maps[index], window, stride, "VALID")
                return tf.math.l2_normalize(tf.reshape(cells, (-1, size)), axis=1)

            return setup.add_projection(f"exit_{index}", pooled, deep, (size, setup.embedding_size))

        exits = [shallow_exit(depth) for depth in self.depths]
        return lambda step: sum(1 - tf.reduce_sum(guess(step) * deep(step), axis=1) for guess in exits) / len(exits)

"""What a loss term may ask for while a Distiller is being built."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfkd.backend import keras, tf
from tfkd.distill.cast import Cast, learnable_centres
from tfkd.distill.projection import at_unit_scale, fit_least_squares, random_rotation
from tfkd.distill.settings import DistillSettings
from tfkd.distill.step import STUDENT_CENTRES, Step
from tfkd.errors import TfkdError

Vectors = Callable[[Step], tf.Tensor]
RANDOM_CENTRE_DEVIATION = 0.01


@dataclass
class Setup:
    student: keras.Model
    cast: Cast
    settings: DistillSettings
    class_count: int | None
    student_centres: np.ndarray | None
    searched_weights: tuple[float, ...] | None
    samples: Iterable[Any]  # read only if there is a projection to fit
    generator: np.random.Generator
    variables: dict[str, tf.Variable] = field(default_factory=dict)
    taps: list[tf.Tensor] = field(default_factory=list)
    _projections: dict[str, tuple[Vectors, Vectors]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.embedding_size = (self.student.output if self.student.inputs else self._trial_output()).shape[-1]
        known = [self.student_centres, *(guide.centres for guide in self.cast.guides.values())]
        counts = {len(centres) for centres in known if centres is not None} | {self.class_count} - {None}
        if len(counts) > 1:
            raise TfkdError(f"`classes` and the centres disagree on the number of people: {counts}.")
        self.class_count = counts.pop() if counts else None

    def _trial_output(self) -> tf.Tensor:
        return self.student(tf.zeros((1, 112, 112, 3)), training=False)

    @property
    def classes(self) -> int:
        if self.class_count is None:
            raise TfkdError("This method needs the number of people. Give the Distiller `classes`.")
        return self.class_count

    def ensemble_weights(self) -> tuple[float, ...]:
        if isinstance(self.settings.weights, tuple):
            return self.settings.weights
        if self.settings.weights == "equal":
            return (1 / 3,) * 3
        if self.searched_weights is None:
            raise TfkdError("Pass `ensemble_weights=find_weights(...).weights`, or set `weights` to `equal`.")
        return self.searched_weights

    def add_state(self, name: str, value: tf.Tensor) -> tf.Variable:
        """A checkpointed table that changes through `Step.write_rows`, never by gradient."""
        self.variables[name] = tf.Variable(value, trainable=False, name=name)
        return self.variables[name]

    def add_student_head(self) -> None:
        """Learned centres. They start as the student's own, else as those of its source, or random."""
        if STUDENT_CENTRES in self.variables:
            return
        shape = (self.classes, self.embedding_size)
        known = [self.student_centres, *(guide.centres for guide in self.cast.guides.values() if guide.shares_space)]
        start = next((centres for centres in known if centres is not None), None)
        if start is None:
            random = RANDOM_CENTRE_DEVIATION * self.generator.standard_normal(shape, np.float32)
            self.variables[STUDENT_CENTRES] = tf.Variable(random, name=STUDENT_CENTRES)
        elif start.shape == shape:
            self.variables[STUDENT_CENTRES] = learnable_centres(start, STUDENT_CENTRES)
        else:
            raise TfkdError(f"The student's head needs centres of shape {shape}, and was given {start.shape}.")

    def bridge_to(self, name: str) -> Vectors:
        """The student's unit embedding in a guide's space."""
        guide, guides = self.cast.guides[name], self.cast.guides.values()
        same_width = guide.embedding_size == self.embedding_size
        if guide.shares_space and not same_width:
            raise TfkdError(f"The guide {name} and the student differ in width, so they cannot share a space.")
        has_own_space = bool(self.samples) or any(other.shares_space for other in guides)
        if guide.shares_space or (guide.role == "teacher" and same_width and not has_own_space):
            return lambda step: step.embedding
        return self.add_projection(
            f"projection_{list(self.cast.guides).index(name)}",
            lambda step: step.embedding,
            lambda step: step.guides.embedding(name),
            (self.embedding_size, guide.embedding_size),
        )

    def add_projection(self, name: str, source: Vectors, target: Vectors, shape: tuple[int, int]) -> Vectors:
        """A learned linear map from `source` towards `target`, giving unit vectors."""
        if name not in self.variables:
            self.variables[name] = tf.Variable(at_unit_scale(random_rotation(shape, self.generator)), name=name)
            self._projections[name] = source, target
        matrix = self.variables[name]
        return lambda step: tf.math.l2_normalize(tf.matmul(source(step), matrix), axis=1)

    def fit_projections(self, step_of: Callable[[Any], Step]) -> None:
        if not self._projections or not self.samples:
            return
        self.samples = list(self.samples)  # a successor reads them again
        pairs: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {name: [] for name in self._projections}
        for step in map(step_of, self.samples):
            for name, (source, target) in self._projections.items():
                pairs[name].append((source(step).numpy(), target(step).numpy()))
        for name, parts in pairs.items():
            sources, targets = map(np.concatenate, zip(*parts, strict=True))
            self.variables[name].assign(at_unit_scale(fit_least_squares(sources, targets)))

    def tap(self, depth: float) -> tuple[int, tuple[int, int, int]]:
        """Exposes the feature map at a share of the student's depth. Gives its index in a step, and its shape."""
        layers = self.student.layers if self.student.inputs else []
        outputs = [layer.get_output_at(-1) for layer in layers if not isinstance(layer, keras.layers.InputLayer)]
        maps = [output for output in tf.nest.flatten(outputs) if output.shape.rank == 4 and (output.shape[1] or 0) > 1]
        if not maps:
            raise TfkdError("Self-distillation needs a functional Keras student with feature maps of a fixed size.")
        self.taps.append(maps[max(round(depth * len(maps)) - 1, 0)])
        return len(self.taps) - 1, tuple(self.taps[-1].shape[1:])

"""The Keras model that trains a student from its teachers and assistants."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tfkd.backend import keras, tf
from tfkd.distill.batch import Batch
from tfkd.distill.cast import Cast
from tfkd.distill.data_parallel import run_in_shards
from tfkd.distill.guide import Guide
from tfkd.distill.sampling import ClassSample
from tfkd.distill.settings import DistillSettings
from tfkd.distill.setup import Setup
from tfkd.distill.step import Step
from tfkd.distill.term import ENSEMBLES, SOURCES, Term
from tfkd.distill.update import apply_or_undo
from tfkd.errors import TfkdError
from tfkd.models.network import is_stateless


class Distiller(keras.Model):
    """Trains `student` in place: `compile(optimizer)`, then `fit`. Under `tf.distribute`, build it in the scope.

    A batch is `images`, `(images, labels)`, or a dictionary with `images`, `labels` and `guides`, which holds the
    cached embeddings of each guide by name. The student and live guides get the images as float32, unscaled.

    The logs are means since `reset_metrics`: `loss`, each term before its weight, `share/NAME` for each assistant and
    `online_SOURCE` for each guide loss. `non_finite` counts steps whose loss or gradient was not finite; such a step
    changes nothing.

    Args:
        student: Any Keras model from images to embeddings.
        guides: Those that the settings do not use are ignored.
        classes: The number of people, where no centres tell it.
        samples: For a student that is already trained: batches with a few hundred faces in all. Projections are
            fitted to them, so that the first steps do the student no harm.
        student_centres: Where the student's head starts: its own `class_centres`, or the head it was trained with.
        ensemble_weights: What `find_weights` found, if the settings ask for a search.
    """

    def __init__(
        self,
        student: keras.Model,
        guides: Sequence[Guide],
        settings: DistillSettings,
        *,
        classes: int | None = None,
        samples: Iterable[Any] = (),
        student_centres: np.ndarray | None = None,
        ensemble_weights: Sequence[float] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(name="distiller", autocast=False)
        cast = Cast(guides, settings)
        weights = None if ensemble_weights is None else tuple(map(float, ensemble_weights))
        generator = np.random.default_rng(seed)
        setup = Setup(student, cast, settings, classes, student_centres, weights, samples, generator)
        self.student, self.settings, self._setup, self._seed = student, settings, setup, seed
        self._terms = [(name, term, term.build(setup)) for name, term in settings.active_terms.items()]
        self._tapped = keras.Model(student.inputs, [student.output, *setup.taps]) if setup.taps else student

        self.term_variables = dict(setup.variables)
        self.guide_networks = [cast.guides[name].network for name in cast.learning]
        self.guide_centres = [cast.centres(name) for name in cast.learning]
        self.progress = tf.Variable(0.0, trainable=False, name="progress")
        self._progress_is_set = False

        names = ["loss", *settings.active_terms]
        names += [f"online_{source}" for source in SOURCES if set(cast.names(source)) & set(cast.learning)]
        if settings.fuses_ensembles:
            names += [f"share/{name}" for role in ENSEMBLES for name in cast.names(role)]
        # A guide's name need not be one that TensorFlow accepts for a metric.
        self._means = {name: keras.metrics.Mean(f"mean_{index}", "float32") for index, name in enumerate(names)}
        self._non_finite = keras.metrics.Sum("non_finite", "float32")
        self.built = True
        setup.fit_projections(lambda data: self._step(data, training=False))

    def with_student(self, student: keras.Model) -> "Distiller":
        """A Distiller that goes on with this one's loss and heads, guides frozen: for a quantisation-aware copy."""
        setup, cast = self._setup, self._setup.cast
        guides = [
            replace(guide, centres=cast.centres(name).numpy()) if name in cast.learning else guide
            for name, guide in cast.guides.items()
        ]
        successor = Distiller(
            student,
            guides,
            self.settings.model_copy(update={"mode": "frozen"}),
            classes=setup.class_count,
            samples=setup.samples,
            ensemble_weights=setup.searched_weights,
            seed=self._seed + 1,
        )
        for name, variable in successor.term_variables.items():
            if variable.shape == self.term_variables[name].shape:  # a tapped feature map may have moved
                variable.assign(self.term_variables[name])
        successor.set_progress(1.0)
        return successor

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return [*self._means.values(), self._non_finite]

    def set_progress(self, progress: float) -> None:
        """How far training is, from 0 to 1; warm-ups and ramps follow it. Unless it is set, `fit` counts steps."""
        self._progress_is_set = True
        self.progress.assign(progress)

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.student(tf.cast(images, tf.float32), training=training)

    def compile(self, optimizer: Any = "adam", **options: Any) -> None:
        super().compile(optimizer, **options)
        # The optimizer runs inside a branch, where it could not create its variables.
        with self.distribute_strategy.scope():
            inner: Any = getattr(self.optimizer, "inner_optimizer", self.optimizer)
            inner.build(self.trainable_variables)

    def fit(self, *arguments: Any, callbacks: Sequence[keras.callbacks.Callback] | None = None, **options: Any) -> Any:
        return super().fit(*arguments, callbacks=[_ProgressBySteps(), *(callbacks or ())], **options)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        networks = [self.student, *self.guide_networks]
        statistics = [weight for network in networks for weight in network.weights if not weight.trainable]
        earlier_state = [(variable, tf.identity(variable)) for variable in statistics]
        variables = self.trainable_variables
        scales_loss = isinstance(self.optimizer, keras.mixed_precision.LossScaleOptimizer)

        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(variables)
            step = self._step(data, training=True)
            loss = self._loss(step)
            scaled_loss = self.optimizer.get_scaled_loss(loss) if scales_loss else loss
        gradients = tape.gradient(scaled_loss, variables)
        if scales_loss:  # then an overflowing gradient is routine, and the optimizer skips it
            gradients, checked = self.optimizer.get_unscaled_gradients(gradients), loss
        else:
            checked = loss + tf.linalg.global_norm(gradients)

        replica = tf.distribute.get_replica_context()
        sound = tf.math.is_finite(replica.all_reduce("SUM", checked))
        pairs = [pair for pair in zip(gradients, variables, strict=True) if pair[0] is not None]
        apply_or_undo(sound, self.optimizer, pairs, step.writes, earlier_state)
        self._non_finite.update_state(tf.cast(~sound & (replica.replica_id_in_sync_group == 0), tf.float32))
        return self._logs()

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        self._loss(self._step(data, training=False))
        return self._logs()

    def get_metrics_result(self) -> dict[str, tf.Tensor]:
        return self._logs()

    def _logs(self) -> dict[str, tf.Tensor]:
        return {name: mean.result() for name, mean in self._means.items()} | {"non_finite": self._non_finite.result()}

    def _step(self, data: Any, training: bool) -> Step:
        batch, setup, rate = Batch.from_data(data), self._setup, self.settings.head.sample_rate

        def draw_classes(labels: tf.Tensor) -> ClassSample:
            seed = tf.stack([tf.constant(self._seed, tf.int64), self.optimizer.iterations])
            return ClassSample.draw(labels, setup.classes, rate, seed)

        samples_classes = training and rate < 1 and self.settings.needs.labels
        outputs = run_in_shards(self._tapped, batch.images, training, stateless=is_stateless(self.student))
        draw = draw_classes if samples_classes else None
        return Step(batch, outputs, setup.cast, self.settings, setup.variables, draw, training)

    def _loss(self, step: Step) -> tf.Tensor:
        """Updates the metrics, and returns this replica's part of the global batch's mean loss."""
        cast = self._setup.cast
        values = {name: _per_face(name, loss(step), step) for name, _, loss in self._terms}
        values["loss"] = sum(self._weight_now(term) * values[name] for name, term, _ in self._terms)
        values["loss"] += sum(tf.cast(penalty, tf.float32) for penalty in self.student.losses)
        online = step.guides.learning_losses(step.targets) if cast.learning else {}
        for role, shares in (step.guides.cosine_shares | step.guides.shares).items():
            values |= {f"share/{name}": shares[index] for index, name in enumerate(cast.names(role))}
        for name, value in (values | online).items():
            self._means[name].update_state(value)

        count = tf.cast(tf.shape(step.embedding)[0], tf.float32)
        total = tf.reduce_sum(sum(online.values(), values["loss"]))
        return total / tf.distribute.get_replica_context().all_reduce("SUM", count)

    def _weight_now(self, term: Term) -> tf.Tensor:
        if term.ramp:
            return term.weight * tf.clip_by_value((self.progress - term.start) / term.ramp, 0, 1)
        return term.weight * tf.cast(self.progress >= term.start, tf.float32)


def _per_face(term: str, loss: tf.Tensor, step: Step) -> tf.Tensor:
    """A mean over the batch would otherwise be divided by its size again."""
    if loss.shape.rank not in (0, 1):
        raise TfkdError(f"The term {term} gives a loss of shape {loss.shape}. Make it give one value for each face.")
    return loss if loss.shape.rank else tf.fill(tf.shape(step.embedding)[:1], loss)


class _ProgressBySteps(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if not self.model._progress_is_set:
            within_epoch = batch / self.params["steps"] if self.params["steps"] else 0
            self.model.progress.assign((self._epoch + within_epoch) / self.params["epochs"])

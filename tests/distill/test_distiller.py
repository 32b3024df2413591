import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from tests.distill import reference, toys
from tests.distill.toys import CLASSES, LABELS, WIDTH
from tfkd.backend import keras, tf
from tfkd.distill.distiller import Distiller
from tfkd.distill.guide import Guide
from tfkd.distill.settings import DistillSettings
from tfkd.distill.weights import find_weights
from tfkd.errors import TfkdError

IMAGES = toys.noise(len(LABELS), WIDTH, seed=3)


def kernels(cast):
    return {guide.name: guide.network.get_weights()[0] for guide in cast}


def test_plain_compile_and_fit_train_only_the_student():
    cast, student = toys.guides(live=True), toys.identity_student()
    before = kernels(cast)
    settings = DistillSettings(method="assistants")
    search = find_weights(cast, [(toys.noise(len(LABELS), WIDTH), LABELS)], settings)
    model = Distiller(student, cast, settings, ensemble_weights=search.weights)
    model.compile(keras.optimizers.Adam(0.03))
    history = model.fit(IMAGES, LABELS, batch_size=5, epochs=20, verbose=0).history

    assert history["loss"][-1] < 0.7 * history["loss"][0]
    assert history["share/half"][0] + history["share/quarter"][0] == pytest.approx(1)
    assert model.progress.numpy() == pytest.approx(19.5 / 20)
    assert not np.allclose(student.get_weights()[0], np.eye(WIDTH))
    for name, kernel in kernels(cast).items():
        assert_array_equal(kernel, before[name])
    assert [tuple(variable.shape) for variable in model.trainable_variables] == [(WIDTH, WIDTH), (CLASSES, WIDTH)]
    assert np.isfinite(model.evaluate(IMAGES, LABELS, verbose=0, return_dict=True)["loss"])


def test_cached_embeddings_give_the_live_networks_loss():
    live = toys.guides(live=True)
    cached = {name: IMAGES @ kernel for name, kernel in kernels(live).items()}
    expected = toys.step(toys.distiller("assistants", cast=live), (IMAGES, LABELS))
    found = toys.step(toys.distiller("assistants"), ({"images": IMAGES, "guides": cached}, LABELS))
    assert found == pytest.approx(expected, rel=1e-4)


def test_online_each_network_follows_its_own_loss_alone():
    cast, options = toys.guides(live=True), {"learning_rate": 1.0, "head": {"scale": 8}}
    before, centres = kernels(cast), {guide.name: guide.centres for guide in cast}
    frozen = toys.distiller("assistants", cast=cast, **options)
    toys.step(frozen, (IMAGES, LABELS))
    online = toys.distiller("assistants", cast=cast, mode="online", **options)
    logs = toys.step(online, (IMAGES, LABELS))
    after = kernels(cast)

    def logits(name, kernel=None):
        return reference.logits(IMAGES @ (before[name] if kernel is None else kernel), centres[name], 8)

    def teacher_loss(kernel):
        return reference.margin_loss(IMAGES @ kernel, centres["big"], LABELS, scale=8).mean()

    losses = {"big": ("teacher", teacher_loss)}
    for role, names in [("homogeneous", ["half", "quarter"]), ("heterogeneous", ["other net", "third"])]:
        shares = reference.fused("distance", [logits(name) for name in names], logits("big"))[2]
        for name in names:

            def ensemble_loss(kernel, name=name, names=names, shares=shares):
                members = softmax([logits(other, kernel if other == name else None) for other in names], 2)
                return -(softmax(logits("big"), 1) * np.log(np.einsum("kn,knc->nc", shares, members))).sum(1).mean()

            losses[name] = role, ensemble_loss

    for name, (role, loss) in losses.items():
        assert logs[f"online_{role}"] == pytest.approx(loss(before[name]), rel=1e-4)
        assert_allclose(before[name] - after[name], reference.numeric_gradient(loss, before[name]), atol=1e-4)
    assert_array_equal(before["encoder"], after["encoder"])
    assert_allclose(online.student.get_weights()[0], frozen.student.get_weights()[0], atol=1e-4)
    assert not np.allclose(reference.unit(online.guide_centres[0]), reference.unit(centres["big"]))


@pytest.mark.parametrize("spoiled", ["images", "guide"])
def test_a_non_finite_step_is_reported_and_changes_nothing(spoiled):
    model = toys.distiller("adadistill", toys.convolutional_student(), learning_rate=0.1, terms={"kl": {}})
    data = toys.batch(images=toys.noise(8, 8, 8, 3))
    (data["images"] if spoiled == "images" else data["guides"]["big"])[1] = np.nan
    state = [*model.student.variables, *model.term_variables.values(), *model.optimizer.variables]
    before = [variable.numpy() for variable in state]
    history = model.fit(tf.data.Dataset.from_tensors(data).repeat(2), verbose=0).history

    assert history["non_finite"] == [2]
    assert np.isnan(history["loss"][0])
    for variable, value in zip(state, before, strict=True):
        assert_array_equal(variable, value)


def test_a_finite_loss_with_an_infinite_gradient_is_not_applied():
    student = keras.Sequential([toys.identity_student(), keras.layers.Lambda(tf.sqrt)])
    model = toys.distiller("feature", student, learning_rate=0.1)
    logs = toys.step(model, toys.batch(images=np.maximum(IMAGES, 0)))
    assert np.isfinite(logs["loss"])
    assert logs["non_finite"] == 1
    assert_array_equal(student.get_weights()[0], np.eye(WIDTH))


def test_a_cut_students_head_starts_from_its_sources_centres():
    source = replace(toys.guides()[0], shares_space=True)
    model = Distiller(toys.identity_student(), [source], DistillSettings(method="kd"))
    assert_allclose(reference.unit(model.term_variables["student_centres"]), reference.unit(source.centres), atol=1e-6)


def test_a_successor_goes_on_with_the_same_loss_and_frozen_guides():
    options = {"mode": "online", "terms": {"adadistill": {}, "feature": {"guides": {"third": 1}}}}
    model = toys.distiller("assistants", None, toys.guides(live=True), [IMAGES], 0.01, **options)
    toys.step(model, (IMAGES, LABELS))
    successor = model.with_student(model.student)
    model.reset_metrics()
    expected = model.test_step((IMAGES, LABELS))["loss"].numpy()
    assert successor.test_step((IMAGES, LABELS))["loss"].numpy() == pytest.approx(expected, rel=1e-4)
    assert not successor.guide_networks


def test_a_checkpoint_holds_what_moves_and_no_frozen_guide(tmp_path):
    first, second = (toys.distiller("adadistill", learning_rate=0.1, terms={"kl": {}}) for _ in range(2))
    toys.step(first, toys.batch())
    path = tf.train.Checkpoint(model=first).write(str(tmp_path / "state"))
    tf.train.Checkpoint(model=second).read(path)
    assert toys.step(second, toys.batch(4)) == toys.step(first, toys.batch(4))
    assert (
        sum(shape == [CLASSES, WIDTH] and "optimizer" not in key for key, shape in tf.train.list_variables(path)) == 2
    )


def test_a_student_with_nothing_to_train_still_updates_its_statistics():
    inputs = keras.Input((WIDTH,))
    student = keras.Model(inputs, keras.layers.BatchNormalization(center=False, scale=False)(inputs))
    model = toys.distiller("feature", student)
    assert toys.step(model, toys.batch())["non_finite"] == 0
    assert student.get_weights()[0].any()


def without(*names):
    return [guide for guide in toys.guides() if guide.name not in names]


@pytest.mark.parametrize(
    ("method", "cast", "options", "message"),
    [
        ("kd", without("big"), {}, "has none: teacher"),
        ("kd", [Guide("big", width=WIDTH)], {}, "class centres of the guide big"),
        ("kd", toys.guides(), {"mode": "online"}, "needs a Keras network"),
        ("kd", [Guide("big", centres=np.ones((3, WIDTH)))], {}, "number of people"),
        ("kd", [Guide("big"), Guide("big", "extra")], {}, "named big"),
        ("kd", [Guide("big"), Guide("bigger")], {}, "several teachers"),
        ("kd", [Guide("big", "tutor")], {}, "role tutor"),
        ("assistants", without("half"), {}, "homogeneous ensemble has one member"),
        ("feature", [Guide("big", width=9, shares_space=True)], {}, "differ in width"),
        ("feature", [Guide("absent", width=9)], {}, "batches must hold"),
        ("feature", toys.guides(), {"terms": {"self_distillation": {}}}, "feature maps"),
    ],
)
def test_a_wrong_cast_is_refused_with_its_cause(method, cast, options, message):
    with pytest.raises(TfkdError, match=message):
        toys.step(toys.distiller(method, cast=cast, **options), toys.batch())


def test_replicas_and_mixed_precision():
    """Logical devices can be set only before TensorFlow starts, hence a process of its own."""
    command = [sys.executable, "-m", "tests.distill.replicas"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr[-4000:]

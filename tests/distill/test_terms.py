from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from tests.distill import reference, toys
from tests.distill.toys import CLASSES, LABELS, STUDENT_CENTRES, WIDTH
from tfkd.backend import keras, tf
from tfkd.config.optimization import Tailoring
from tfkd.distill.fusion import fusion_shares
from tfkd.distill.guide import Guide
from tfkd.distill.sampling import ClassSample
from tfkd.distill.settings import METHODS, HeadSettings

DATA = toys.batch()
CENTRES = {guide.name: guide.centres for guide in toys.guides()}
RULES = ["distance", "inverse_distance", "mean"]


def close(value):
    return pytest.approx(value, rel=2e-4, abs=1e-5)


def guide_logits(name, scale=64):
    return reference.logits(DATA["guides"][name], CENTRES[name], scale)


def cross_entropy(embeddings, **head):
    return reference.margin_loss(embeddings, STUDENT_CENTRES, LABELS, **head)


def kl(embeddings, guide=None, temperature=4, scale=64):
    guide = guide_logits("big") if guide is None else guide
    return reference.divergence(guide, reference.logits(embeddings, STUDENT_CENTRES, scale), temperature)


def assistants(embeddings, rule="distance", temperatures=(4, 4, 4), scale=64):
    teacher = guide_logits("big", scale)
    sources = [teacher]
    for names in (("half", "quarter"), ("other net", "third")):
        sources.append(reference.fused(rule, [guide_logits(name, scale) for name in names], teacher)[0])
    return sum(
        (1 - weight) * cross_entropy(embeddings, scale=scale) + weight * kl(embeddings, source, temperature, scale)
        for weight, source, temperature in zip(toys.ENSEMBLE_WEIGHTS, sources, temperatures, strict=True)
    )


TEACHER = DATA["guides"]["big"]
FIRST_CENTRES = reference.adapted_centres(np.zeros((CLASSES, WIDTH)), DATA["images"], TEACHER, LABELS)
EKD_THRESHOLDS = [reference.ekd_thresholds(rows, LABELS) for rows in (DATA["images"], TEACHER)]


def feature(embeddings):
    return 1 - (reference.unit(embeddings) * reference.unit(TEACHER)).sum(1)


def fused_similarity(embeddings, rule="distance"):
    groups = [("big",), ("half", "quarter"), ("other net", "third")]
    sources = [reference.fused_cosines(rule, [DATA["guides"][name] for name in names], TEACHER)[0] for names in groups]
    units = reference.unit(embeddings)
    return np.mean((units @ units.T - np.tensordot(toys.ENSEMBLE_WEIGHTS, sources, 1)) ** 2)


EXPECTED = {
    "ekd": lambda e: cross_entropy(e) + reference.ekd_loss(e, TEACHER, LABELS, EKD_THRESHOLDS, 1),
    "refo": feature,
    "embedding_fusion": lambda e: feature(e) + 3 * fused_similarity(e),
    "none": cross_entropy,
    "kd": lambda e: cross_entropy(e) + kl(e),
    "feature": feature,
    "feature_similarity": lambda e: feature(e) + 3 * reference.similarity_loss(e, TEACHER),
    "margin": lambda e: reference.margin_loss(e, CENTRES["big"], LABELS),
    "adadistill": lambda e: reference.margin_loss(e, FIRST_CENTRES, LABELS),
    "spkd": lambda e: cross_entropy(e) + 0.5 * kl(e) + 0.1 * reference.similarity_loss(e, TEACHER),
    "assistants": assistants,
}


def test_fusion_without_its_assistants_is_feature_similarity():
    assert_loss_and_gradient(
        toys.distiller("embedding_fusion", learning_rate=1.0, weights=(1, 0, 0)), EXPECTED["feature_similarity"]
    )


def assert_loss_and_gradient(model, expected):
    logs = toys.step(model, DATA)
    assert logs["loss"] == close(expected(DATA["images"]).mean())
    gradient = reference.numeric_gradient(lambda kernel: expected(DATA["images"] @ kernel).mean(), np.eye(WIDTH))
    assert_allclose(np.eye(WIDTH) - model.student.get_weights()[0], gradient, atol=1e-3 * np.abs(gradient).max())


@pytest.mark.parametrize("method", METHODS)
def test_method_gives_the_reference_loss_and_gradient(method):
    assert_loss_and_gradient(toys.distiller(method, learning_rate=1.0), EXPECTED[method])


def test_spkd_alone_gives_the_reference_gradient():
    model = toys.distiller("none", learning_rate=1.0, terms={"classification": {"weight": 0}, "spkd": {}})
    assert_loss_and_gradient(model, lambda embeddings: reference.similarity_loss(embeddings, TEACHER))


def test_ekd_by_hand():
    """Ann twice, then Bo. With two impostor pairs, all six thresholds are the higher one's cosine."""
    student, teacher = np.zeros((2, 3, WIDTH), np.float32)
    student[:, :2], teacher[:, :2] = [[1, 0], [0.6, 0.8], [0, 1]], [[1, 0], [1, 0], [0, 1]]
    data = {"images": student, "labels": np.array([0, 0, 1]), "guides": {"big": teacher}}
    # The genuine pair is below the student's thresholds (0.6, 0.8) and above the teacher's (1, 0): ranks 0 and 6.
    # The hardest impostor pair lies on the thresholds of both: ranks 3 and 3.
    assert toys.step(toys.distiller("ekd"), data)["ekd"] == close(0.02 * 36)


def test_ekd_alone_gives_the_reference_gradient():
    terms = {"classification": {"weight": 0}, "ekd": {"hard_share": 0.25, "softness": 0.1}}
    model = toys.distiller("ekd", learning_rate=1.0, terms=terms)
    assert_loss_and_gradient(model, lambda e: reference.ekd_loss(e, TEACHER, LABELS, EKD_THRESHOLDS, 7, 0.1))


def test_ekd_thresholds_are_running_means_and_survive_batches_without_pairs():
    model, later = toys.distiller("ekd"), toys.batch(3)
    for data in (toys.batch(labels=np.zeros(8, int)), DATA, later):
        logs = toys.step(model, data)
        assert logs["non_finite"] == 0
    rows = later["images"], later["guides"]["big"]
    thresholds = 0.99 * np.array(EKD_THRESHOLDS) + 0.01 * np.array([reference.ekd_thresholds(r, LABELS) for r in rows])
    assert_allclose(model.term_variables["ekd_thresholds"], thresholds, atol=1e-6)
    assert logs["ekd"] == close(reference.ekd_loss(*rows, LABELS, thresholds, 1))
    assert toys.step(model, toys.batch(labels=np.arange(7)))["non_finite"] == 0


def test_refo_trains_the_teacher_on_labels_and_the_distance_to_the_proxy():
    settings, proxy = Tailoring(weight=3).distill_settings(HeadSettings()), TEACHER
    model = toys.distiller(settings.method, learning_rate=1.0, terms=settings.terms)
    assert_loss_and_gradient(
        model, lambda e: cross_entropy(e) + 3 * np.square(reference.unit(e) - reference.unit(proxy)).sum(1)
    )


@pytest.mark.parametrize("rule", RULES)
def test_fused_similarity_needs_no_labels_or_centres(rule):
    cast = [Guide(name, role, width=width) for name, (role, width) in toys.CAST.items()]
    logs = toys.step(toys.distiller("embedding_fusion", cast=cast, fusion=rule), DATA | {"labels": None})
    assert logs["fused_similarity"] == close(fused_similarity(DATA["images"], rule))
    shares = reference.fused_cosines(rule, [DATA["guides"]["half"], DATA["guides"]["quarter"]], TEACHER)[1]
    assert [logs["share/half"], logs["share/quarter"]] == close(shares.mean(axis=1))


def test_assistants_can_scale_the_labels_part():
    model = toys.distiller("assistants", learning_rate=1.0, terms={"assistants": {"labels": 0.25}})
    assert_loss_and_gradient(model, lambda embeddings: assistants(embeddings) - 0.75 * 2 * cross_entropy(embeddings))


@pytest.mark.parametrize("rule", RULES)
def test_assistants_with_each_rule_and_own_temperatures(rule):
    temperatures = {"teacher": 2, "heterogeneous": 7}
    model = toys.distiller("assistants", fusion=rule, temperature=3, temperatures=temperatures, head={"scale": 8})
    logs = toys.step(model, DATA)
    assert logs["loss"] == close(assistants(DATA["images"], rule, (2, 3, 7), 8).mean())
    shares = reference.fused(rule, [guide_logits("other net", 8), guide_logits("third", 8)], guide_logits("big", 8))[2]
    assert [logs["share/other net"], logs["share/third"]] == close(shares.mean(axis=1))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("distance", [[0.25, 0.5, 0], [0.75, 0.5, 1]]), ("inverse_distance", [[0.75, 0.5, 1], [0.25, 0.5, 0]])],
)
def test_shares_by_hand_with_members_equal_to_the_teacher(rule, expected):
    teacher = tf.constant([[0.5, 0.5]] * 3)
    members = [tf.constant([[0.6, 0.4], [0.5, 0.5], [0.5, 0.5]]), tf.constant([[0.2, 0.8], [0.5, 0.5], [0.9, 0.1]])]
    assert_allclose(fusion_shares(rule, members, teacher), expected, atol=1e-6)


def test_shares_stay_exact_when_every_top_probability_rounds_to_one():
    teacher, *members = softmax(np.array([[[25.0, 0, 1, 0]], [[25, 3, 0, 0]], [[25, 2, 2, 2]]]), 2)
    found = fusion_shares("distance", [member.astype("f") for member in members], teacher.astype("f"))
    assert_allclose(found, reference.shares("distance", members, teacher), rtol=1e-4)


@pytest.mark.parametrize(("kind", "margin"), [("arcface", 0.45), ("cosface", 0.35)])
@pytest.mark.parametrize("sign", [1, -1])
def test_margins_where_embeddings_are_parallel_or_opposite_to_their_centres(kind, margin, sign):
    embeddings = sign * 3 * STUDENT_CENTRES[LABELS]
    logs = toys.step(toys.distiller("none", head={"kind": kind}), toys.batch(images=embeddings))
    assert logs["loss"] == pytest.approx(cross_entropy(embeddings, kind=kind, margin=margin).mean(), abs=0.02)
    assert logs["non_finite"] == 0


@pytest.mark.parametrize("factor", [1, -1, 0])
def test_every_term_has_finite_gradients_at_parallel_opposite_and_zero_embeddings(factor):
    names = ["classification", "kl", "feature", "margin", "adadistill", "spkd", "dynamic", "cross_modal"]
    model = toys.distiller("assistants", terms={name: {} for name in names})
    data = toys.batch(images=factor * CENTRES["big"][LABELS])
    data["guides"]["big"] = CENTRES["big"][LABELS]
    for _ in range(2):
        logs = toys.step(model, data)
        assert logs["non_finite"] == 0
        assert logs["feature"] == close(1 - factor)


@pytest.mark.parametrize(("hard_samples", "kind", "margin"), [(True, "arcface", 0.45), (False, "cosface", 0.35)])
def test_adadistill_centres_over_first_visits_repeats_and_opposites(hard_samples, kind, margin):
    model = toys.distiller("adadistill", terms={"adadistill": {"hard_samples": hard_samples}}, head={"kind": kind})
    centres = np.zeros((CLASSES, WIDTH))
    for seed, likeness in enumerate([1, 2, -2, 2]):
        labels = (LABELS + seed // 2) % CLASSES
        data = toys.batch(seed, labels=labels)
        teacher = data["guides"]["big"]
        data["images"] += likeness * teacher
        centres = reference.adapted_centres(centres, data["images"], teacher, labels, hard_samples)
        expected = reference.margin_loss(data["images"], centres, labels, kind, margin)
        assert toys.step(model, data)["loss"] == close(expected.mean())
        assert_allclose(model.term_variables["adadistill_centres"], centres, atol=1e-5)


def test_adadistill_needs_no_teacher_centres_and_bridges_unequal_widths():
    model = toys.distiller("adadistill", cast=[Guide("other net", width=9)])
    projected = DATA["images"] @ model.term_variables["projection_0"].numpy()
    centres = reference.adapted_centres(np.zeros((CLASSES, 9)), projected, DATA["guides"]["other net"], LABELS)
    assert toys.step(model, DATA)["loss"] == close(reference.margin_loss(projected, centres, LABELS).mean())


def test_dynamic_weights_kl_by_difficulty():
    ease = softmax(reference.logits(DATA["images"], STUDENT_CENTRES) / 4, 1)[np.arange(len(LABELS)), LABELS]
    logs = toys.step(toys.distiller("none", terms={"dynamic": {}}), DATA)
    assert logs["dynamic"] == close(((1 - ease) * kl(DATA["images"])).mean())


def test_cross_modal_ignores_what_all_faces_share():
    data = toys.batch()
    data["guides"]["encoder"] += 5
    student, encoder = reference.unit(data["images"]), reference.unit(data["guides"]["encoder"])
    logs = toys.step(toys.distiller("none", terms={"cross_modal": {}}), data)
    assert logs["cross_modal"] == close(reference.similarity_loss(student - student.mean(0), encoder - encoder.mean(0)))


def test_self_distillation_teaches_only_the_layers_below_its_tap():
    student, images = toys.convolutional_student(batch_norm=False), toys.noise(8, 8, 8, 3)
    terms = {"classification": {"weight": 0}, "self_distillation": {"depths": [0.5]}}
    model = toys.distiller("none", student, learning_rate=0.1, terms=terms)
    feature_map = keras.Model(student.input, student.layers[0].output)(images).numpy()
    pooled = feature_map.reshape(8, 3, 2, 3, 2, 4).mean(axis=(2, 4)).reshape(8, -1)
    guess = reference.unit(pooled @ model.term_variables["exit_0"].numpy())
    expected, before = 1 - (guess * reference.unit(student(images))).sum(1), student.get_weights()

    assert toys.step(model, {"images": images})["loss"] == close(expected.mean())
    moved = [not np.array_equal(old, new) for old, new in zip(before, student.get_weights(), strict=True)]
    assert moved == [True, True, False, False, False, False]


def test_feature_matches_its_source_directly_and_other_guides_from_a_fitted_start():
    mixing = toys.noise(WIDTH, 9)
    cast = [Guide("source", "extra", width=WIDTH, shares_space=True), Guide("big", network=toys.linear_network(mixing))]
    terms = {"feature": {"guides": {"source": 2, "teacher": 0.5}}}
    model = toys.distiller("feature", cast=cast, samples=[toys.noise(200, WIDTH)], terms=terms)
    logs = toys.step(model, {"images": DATA["images"], "guides": {"source": TEACHER}})
    assert list(model.term_variables) == ["projection_1"]
    assert logs["loss"] == pytest.approx(2 * EXPECTED["feature"](DATA["images"]).mean(), abs=0.005)


def test_a_role_shares_its_weight_among_its_guides():
    cast = [replace(guide, shares_space=guide.name == "half") for guide in toys.guides()]
    model = toys.distiller("feature", cast=cast, terms={"feature": {"guides": {"homogeneous": 3}}})
    pairs = [("half", np.eye(WIDTH)), ("quarter", model.term_variables["projection_1"].numpy())]
    cosines = [(reference.unit(DATA["images"] @ m) * reference.unit(DATA["guides"][n])).sum(1) for n, m in pairs]
    assert toys.step(model, DATA)["loss"] == close(3 * (1 - np.mean(cosines)))


@pytest.mark.parametrize(("progress", "kl_weight", "spkd_weight"), [(0.05, 0, 0), (0.15, 0.25, 0.1), (0.9, 0.5, 0.1)])
def test_spkd_warms_up_then_ramps(progress, kl_weight, spkd_weight):
    model = toys.distiller("spkd")
    model.set_progress(progress)
    logs = toys.step(model, DATA)
    assert logs["loss"] - logs["classification"] == close(kl_weight * logs["kl"] + spkd_weight * logs["spkd"])


@pytest.mark.parametrize(("rate", "size"), [(0.1, 100), (0.001, 5)])
def test_a_class_sample_holds_every_label_once(rate, size):
    labels = tf.constant(LABELS * 100, tf.int32)
    first, second = (ClassSample.draw(labels, 1000, rate, tf.constant([0, step])) for step in (0, 1))
    assert len(set(first.classes.numpy())) == len(first.classes) == size
    assert_allclose(tf.gather(first.classes, first.places(labels)), labels)
    assert np.array_equal(first.classes, second.classes) == (size == 5)


def test_sampled_terms_equal_the_full_terms_on_the_sampled_classes():
    terms = {"kl": {}, "margin": {}, "adadistill": {}}
    model = toys.distiller("none", learning_rate=0.1, terms=terms, head={"sample_rate": 0.1})
    before = model.term_variables["student_centres"].numpy()
    logs = toys.step(model, DATA)

    present, targets = np.unique(LABELS, return_inverse=True)
    images, centres = DATA["images"], STUDENT_CENTRES[present]
    divergence = reference.divergence(guide_logits("big")[:, present], reference.logits(images, centres), 4)
    assert logs["kl"] == close(divergence.mean())
    for name, table in [("classification", STUDENT_CENTRES), ("margin", CENTRES["big"]), ("adadistill", FIRST_CENTRES)]:
        assert logs[name] == close(reference.margin_loss(images, table[present], targets).mean())
    moved = (before != model.term_variables["student_centres"].numpy()).any(axis=1)
    assert np.flatnonzero(moved).tolist() == present.tolist()

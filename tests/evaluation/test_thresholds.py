import pytest

from tests.evaluation import plain, toys
from tfkd.errors import TfkdError
from tfkd.evaluation.all_pairs import AllPairs
from tfkd.evaluation.thresholds import calibrate


def cosines(calibration):
    return [threshold.cosine for threshold in calibration.thresholds]


def test_clean_labels_give_the_plain_thresholds():
    embeddings, labels = toys.clustered(40, 4, noise=1)
    genuine, impostor = plain.all_pairs(embeddings, labels)
    result = calibrate(embeddings, labels)
    assert (result.people, result.faces, result.impostor_pairs, result.suspect_pairs) == (40, 160, 12_480, 0)
    for threshold, rate, pairs in zip(result.thresholds, ("0.1", "0.01", "0.001"), (1248, 124, 12), strict=True):
        assert threshold.false_accept_rate == float(rate)
        assert threshold.cosine == pytest.approx(plain.threshold_at(impostor, rate), abs=2e-5)
        assert threshold.pairs == pytest.approx(pairs, abs=1)
        assert threshold.true_accept_rate == plain.tar_at(genuine, impostor, rate)


@pytest.mark.parametrize(("people", "photos", "rates"), [(2, 2, 0), (2, 300, 1), (10, 10, 2), (200, 1, 3)])
def test_unsupported_rates_are_left_out(people, photos, rates):
    assert len(calibrate(*toys.clustered(people, photos, noise=1)).thresholds) == rates


@pytest.mark.parametrize(("people", "photos", "mistakes"), [(300, 5, 4), (40, 10, 1)])
def test_filing_mistakes_do_not_move_the_tail(people, photos, mistakes):
    embeddings, labels = toys.clustered(people, photos, noise=0.6, width=128)
    misfiled = labels.copy()
    for mistake in range(mistakes):
        misfiled[mistake * photos] = 20 + mistake
        misfiled[(10 + mistake) * photos :][: photos // 2] = people + mistake
    result = calibrate(embeddings, misfiled)
    assert result.suspect_pairs
    assert cosines(result) == pytest.approx(cosines(calibrate(embeddings, labels)), abs=0.015)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("fault", ["narrow", "look-alikes"])
def test_real_false_accepts_stay_in(fault, seed):
    embeddings, labels = toys.clustered(150, 4, noise=1, seed=seed, width=8 if fault == "narrow" else 128)
    if fault == "look-alikes":
        embeddings[:24:4] += 2  # six people's blurred photos
    impostor = AllPairs(embeddings, labels).scores().impostor
    for threshold in calibrate(embeddings, labels).thresholds:
        assert impostor.above(threshold.cosine) <= threshold.false_accept_rate * len(impostor)


def test_one_person_is_refused():
    with pytest.raises(TfkdError, match="two people"):
        calibrate(*toys.clustered(1, 5, noise=1))

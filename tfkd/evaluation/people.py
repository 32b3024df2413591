"""Scores for faces that are labelled by person, with no list of pairs."""

import numpy as np

from tfkd.errors import TfkdError
from tfkd.evaluation.all_pairs import AllPairs
from tfkd.evaluation.folds import FOLDS, fold_accuracy
from tfkd.evaluation.metrics import verify
from tfkd.evaluation.report_data import PairAccuracy, Scores

DRAWN_PAIRS = 3000  # of each kind, as in LFW


def check_people(labels: np.ndarray) -> None:
    sizes = np.unique(labels, return_counts=True)[1]
    if len(sizes) < 2 or (sizes * (sizes - 1) // 2).sum() < 2:
        raise TfkdError(
            f"{len(labels)} faces of {len(sizes)} people are too few to score. "
            "Give at least two people, with two photos each."
        )


def score_people(embeddings: np.ndarray, labels: np.ndarray, queries: np.ndarray | None = None) -> Scores:
    """True-accept rates over all pairs, and LFW-style accuracy on pairs that depend on the labels alone.

    `queries` are a second model's embeddings of the same faces, for the cross-model score.
    """
    check_people(labels)
    faces = AllPairs(embeddings, labels, queries)
    scores = faces.scores()
    protocol = f"all pairs of {len(labels):,} faces of {len(faces.sizes):,} people"
    return Scores(verification=verify(scores, protocol), pairs=_drawn_pair_accuracy(faces, scores.genuine))


def _drawn_pair_accuracy(faces: AllPairs, genuine: np.ndarray) -> PairAccuracy:
    random = np.random.default_rng(0)
    count = min(DRAWN_PAIRS, len(genuine))
    chosen = np.sort(random.choice(len(genuine), count, replace=False))  # in order, so folds hold different people
    first = np.sort(random.integers(len(faces.people), size=count))
    people = faces.people[first]
    second = random.integers(len(faces.people) - faces.sizes[people])
    second += (second >= faces.starts[people]) * faces.sizes[people]
    impostor = np.einsum("ij,ij->i", faces.enrolled[first], faces.queries[second])
    folds = min(FOLDS, count)
    return fold_accuracy(
        np.concatenate([genuine[chosen], impostor]),
        np.arange(2 * count) < count,
        np.tile(np.arange(count) * folds // count, 2),
        f"{folds}-fold accuracy on {2 * count:,} drawn pairs, half of them same-person",
    )

"""The protocols, written as slowly and plainly as they are stated. Nothing here comes from tfkd."""

import statistics
from fractions import Fraction

import numpy as np


def cosine(first, second):
    first, second = np.float64(first), np.float64(second)
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def threshold_at(impostor, rate):
    return sorted(impostor, reverse=True)[int(Fraction(rate) * len(impostor))]


def tar_at(genuine, impostor, rate):
    threshold = threshold_at(impostor, rate)
    return sum(score > threshold for score in genuine) / len(genuine)


def nearest_tar_at(genuine, impostor, rate):
    points = [(0, 0), (1, 1)]
    points += [(np.mean(np.array(impostor) >= score), np.mean(np.array(genuine) >= score)) for score in genuine]
    return min(points, key=lambda point: (abs(point[0] - float(rate)), -point[1]))[1]


def ten_fold(cosines, same, folds=None):
    folds = np.array_split(np.arange(len(same)), 10) if folds is None else folds
    right = [(2 - 2 * np.array(cosines) < limit) == same for limit in np.arange(0, 4, 0.01)]
    accuracies = [max(right, key=lambda each: each.sum() - each[fold].sum())[fold].mean() for fold in folds]
    return statistics.mean(accuracies), statistics.pstdev(accuracies)


def all_pairs(embeddings, labels, queries=None):
    queries = embeddings if queries is None else queries
    genuine, impostor = [], []
    for first in range(len(labels)):
        for second in range(first + 1, len(labels)):
            (genuine if labels[first] == labels[second] else impostor).append(
                cosine(embeddings[first], queries[second])
            )
    return genuine, impostor


def pool_templates(images):
    """From `(template, media, detector score, embedding)` rows."""
    templates = {}
    for template, media, score, embedding in images:
        templates.setdefault(template, {}).setdefault(media, []).append(score * embedding)
    return {
        template: sum(np.mean(frames, axis=0) for frames in media.values()) for template, media in templates.items()
    }


def search(templates, gallery, probes):
    """`gallery` and `probes` map templates to subjects. Gives ranks 1, 5 and 10, then TPIR at FPIR 0.1 and 0.01."""
    mated, strangers = [], []
    for probe, subject in probes.items():
        ranked = sorted(((cosine(templates[probe], templates[each]), gallery[each]) for each in gallery), reverse=True)
        subjects = [each for _, each in ranked]
        if subject in subjects:
            mated.append((subjects.index(subject) + 1, ranked[0][0]))
        else:
            strangers.append(ranked[0][0])
    ranks = [np.mean([rank <= limit for rank, _ in mated]) for limit in (1, 5, 10)]
    limits = [threshold_at(strangers, rate) for rate in ("0.1", "0.01")]
    return ranks + [np.mean([rank == 1 and score > limit for rank, score in mated]) for limit in limits]

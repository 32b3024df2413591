"""Several models on one benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from tfkd.errors import TfkdError
from tfkd.evaluation.conditions import score_conditions
from tfkd.evaluation.embedding import embed_faces, share_a_space
from tfkd.evaluation.latency import measure_latencies
from tfkd.evaluation.protocols.benchmark import Benchmark
from tfkd.evaluation.protocols.group_lists import read_groups
from tfkd.evaluation.report.decisions import Decisions
from tfkd.evaluation.report.results import CrossModelResult, ModelResult, Report
from tfkd.runtime.inference.embedder import Embedder
from tfkd.runtime.photos.parallel import map_photos

# Areas under the ROC. Random weights get a little above 0.5 from the likeness of pixels, but make all faces alike.
_CHANCE, _NEAR_CHANCE = 0.6, 0.75
_ALL_ALIKE_COSINE = 0.9


class AtChance(TfkdError):
    """The model tells nobody apart."""


@dataclass(frozen=True)
class Comparison:
    report: Report
    features: list[np.ndarray]


def compare_models(
    benchmark: Benchmark,
    models: Mapping[str, Embedder],
    flip: bool | None = None,
    groups_file: Path | None = None,
    conditions: Sequence[str] = (),
) -> Comparison:
    """`flip` defaults to the benchmark's published protocol. Of two models in one space, the earlier enrols."""
    flip = benchmark.flips if flip is None else flip
    groups: dict[str, np.ndarray] = {}
    notes: list[str] = []
    if groups_file:
        if benchmark.people is None:
            raise TfkdError(
                f"{benchmark.name} does not say who is in each photo, so --groups cannot apply. "
                "That takes a folder per person, or IJB's 1N files."
            )
        groups, notes = read_groups(groups_file, benchmark.people.names)
    embedders = list(models.values())
    latencies = measure_latencies(embedders, seconds=0.2)
    features = dict(zip(models, benchmark.features(embed_faces(benchmark.faces, embedders, flip)), strict=True))
    results = [
        ModelResult(
            name=name,
            scores=benchmark.score(features[name], features[name], groups),
            size_bytes=embedder.file_size,
            latency_ms=latency,
        )
        for (name, embedder), latency in zip(models.items(), latencies, strict=True)
    ]
    for result in results:
        _require_better_than_chance(result, benchmark)
    crossed = [
        CrossModelResult(enrol=enrol, query=query, scores=benchmark.score(features[enrol], features[query], groups))
        for enrol, query in combinations(models, 2)
        if share_a_space(features[enrol], features[query])
    ]
    report = Report(
        title=f"Evaluation on {benchmark.name}",
        benchmark=f"{benchmark.name}, {'mirror image added' if flip else 'no flip'}",
        decisions=_decisions(benchmark, models, features, flip, conditions),
        models=results,
        cross_model=crossed,
        notes=benchmark.notes + notes,
    )
    return Comparison(report, list(features.values()))


def _decisions(
    benchmark: Benchmark,
    models: Mapping[str, Embedder],
    features: dict[str, np.ndarray],
    flip: bool,
    conditions: Sequence[str],
) -> Decisions | None:
    if (trials := benchmark.trials(next(iter(features.values())))) is None:
        return None
    faces = np.array(list(map_photos(benchmark.face_of, trials.rows.tolist(), "Reading faces")))
    unflipped = {} if flip else {name: rows[trials.rows] for name, rows in features.items()}
    return score_conditions(models, faces, trials, conditions, embeddings=unflipped)


def _require_better_than_chance(model: ModelResult, benchmark: Benchmark) -> None:
    verification = model.scores.verification
    false_accepts, true_accepts = np.array([(0, 0), *verification.roc]).T
    area = np.trapezoid(true_accepts, false_accepts)
    shares = np.array(verification.histogram.impostor)
    all_alike = shares[round(len(shares) * (1 + _ALL_ALIKE_COSINE) / 2) :].sum() > 0.5
    if area < (_NEAR_CHANCE if all_alike else _CHANCE):
        cause = "that the labels are not reversed" if area < 1 - _CHANCE else "its weights and output, and the labels"
        raise AtChance(
            f"On {benchmark.name}, {model.name} tells people apart no better than chance (area under the ROC "
            f"{area:.2f}).\nCheck {cause}."
        )

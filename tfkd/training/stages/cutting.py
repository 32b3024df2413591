"""Prunes the student and assistants from trained networks. Each is cached, so runs that compare methods share it."""

from collections.abc import Callable

import numpy as np

from tfkd import pruning
from tfkd.config.specs import Cut
from tfkd.errors import TfkdError
from tfkd.graph.folding import fold
from tfkd.graph.graph import Graph
from tfkd.mobile.costs.estimates import Estimates
from tfkd.mobile.precision import at_its_fastest, is_all_int8
from tfkd.mobile.rewrite import flip_steep_slopes, prepare_for_int8
from tfkd.training.context import Run
from tfkd.training.network_cache import cached_network
from tfkd.training.networks import Network
from tfkd.training.plan import STUDENT
from tfkd.training.records import Pruned

DEEP_CUT = 2  # times as fast as the unpruned network in INT8: from there, a PReLU's time is better spent on channels
PRECISION_RESERVE = 1.06  # time that a network with float parts keeps for the islands that INT8 harms most


def cut_network(run: Run, source: Network, cut: Cut, name: str) -> Network:
    key, options = Pruned.key(name), run.config.cutting

    def kept(make: Callable[[np.ndarray], Graph], *recipe: object) -> Graph:
        cached = cached_network(run.split, source.fingerprint, cut, options, run.config.data.spoilt, *recipe)
        if not cached.exists():
            run.say(f"Pruning {name} from {source.name}")
            faces = run.split.training_faces(options.faces, run.config.data.spoilt)
            graph = make(faces)
            # With channels of like size, a step of training matters equally to each.
            (graph if _has_float_parts(graph) else prepare_for_int8(graph, faces)).save(cached)
        (graph := Graph.load(cached)).save(run.folder.file(key, ".npz"))
        return graph

    def work() -> Pruned:
        if width := cut.width:
            kept(lambda faces: pruning.cut_to_width(source.graph, faces, width, bool(cut.leaky)))
            return Pruned()
        # A steep PReLU would be costed at twice the operators that it is exported with.
        whole, estimates = flip_steep_slopes(fold(source.graph)), Estimates.on(cut.processor)
        limit = _limit(cut, whole, source, estimates)
        graph = kept(lambda faces: _cut_within(limit, whole, faces, cut, estimates), limit, estimates.table)
        if (slack := limit / estimates.at_best(graph)) < 1 / PRECISION_RESERVE:
            raise TfkdError(
                f"Pruning {source.name} cannot reach {cut}: even with next to nothing left it is {1 / slack:.1f} times "
                "too slow. Ask for much less, or start from a smaller network."
            )
        return Pruned(slack=slack)

    run.stage(Pruned, work, of=name)
    return source.derived(Graph.load(run.folder.file(key, ".npz")), name)


def speed_check(run: Run, student: Graph) -> Callable[[Graph], bool] | None:
    """Tells whether the student, in the precisions tried, is still as fast as was asked."""
    cut = run.config.student_spec.cut
    if not (cut and _has_float_parts(student) and (slack := run.record(Pruned, STUDENT).slack)):
        return None
    slowing = Estimates.on(cut.processor).slowing_of(student)
    return lambda trial: slowing(trial) <= slack


def _limit(cut: Cut, whole: Graph, source: Network, estimates: Estimates) -> float:
    if cut.speedup is None:
        return (cut.latency_ms or 0) * estimates.of_a_millisecond(whole)
    base = estimates.at_best(whole) if cut.over == "int8" else estimates.of_source(whole, source.as_given)
    return base / cut.speedup


def _cut_within(limit: float, whole: Graph, faces: np.ndarray, cut: Cut, estimates: Estimates) -> Graph:
    limit /= PRECISION_RESERVE if _has_float_parts(whole) else 1
    depth = estimates.at_best(whole) / limit
    leaky = depth >= DEEP_CUT if cut.leaky is None else cut.leaky
    return pruning.cut_to_cost(whole, faces, estimates.at_best, limit, leaky) if depth > 1 or leaky else whole


def _has_float_parts(graph: Graph) -> bool:
    return not is_all_int8(at_its_fastest(fold(graph)))

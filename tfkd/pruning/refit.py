"""Mending a pruned network by least squares, layer by layer, so that errors do not pile up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tfkd.backend import tf
from tfkd.graph.graph import Graph, Node, Padding
from tfkd.pruning.activations import Activations
from tfkd.pruning.cropping import Window, crop_input
from tfkd.pruning.slopes import with_one_slope
from tfkd.pruning.spaces import Kept, Space, keep_channels, kept_by_tensor

MOST_ROWS = 60_000
RIDGE = 1e-4
# Of the median variance. A fainter channel would drown in INT8 rounding, so the refit must not lean on it.
NOISE_FLOOR = 3e-3


@dataclass(frozen=True, eq=False)
class Surgery:
    """A pruned network before its refit."""

    source: Graph
    spaces: list[Space]
    kept: Kept
    stand_ins: Sequence[Node] = ()
    margins: Padding = (0, 0, 0, 0)
    leaky: bool = False

    @cached_property
    def cropped(self) -> tuple[Graph, dict[str, Window]]:
        return crop_input(self.source.with_nodes(*self.stand_ins), self.margins)

    @cached_property
    def result(self) -> Graph:
        cut = keep_channels(self.cropped[0], self.spaces, self.kept)
        return with_one_slope(cut) if self.leaky else cut


def refit(surgery: Surgery, faces: np.ndarray) -> Graph:
    """Makes each convolution recover the original's input from what the pruned network gives it."""
    graph, (cropped, windows), cut = surgery.source, surgery.cropped, surgery.result
    channels = kept_by_tensor(graph, surgery.spaces, surgery.kept)
    original, mended = Activations(graph, faces), Activations(cut, faces)
    remaining = {node.name: node for node in cut.nodes}
    if cut.nodes[0].name not in graph.shapes:
        mended.run(cut.nodes[0])
    refitted, learnt = [], set[str]()  # the tensors that some convolution went into
    for source in graph.nodes:
        node = remaining.get(source.name)
        if node is not None and node.op == "conv" and source.inputs[0] in learnt:
            inputs = source.inputs[0]
            wanted = _rows(original[inputs], windows[inputs])
            recovery = _recovery(_rows(mended[node.inputs[0]]), wanted, channels[inputs])
            kernel = cropped[node.name].weights["kernel"][..., channels[node.name]]
            node = node.with_weights(kernel=recovery @ kernel)
        if source.op == "conv" or learnt.intersection(source.inputs):
            learnt.add(source.name)
        original.run(source)
        if node is None:
            continue
        mended.run(node)
        if "bias" in node.weights:
            node = _match_mean(node, mended, _mean(original[node.name], windows[node.name]), channels)
        refitted.append(node)
    return cut.with_nodes(*refitted)


def _within(chunk: tf.Tensor, window: Window | None) -> np.ndarray:
    rows, columns = window or (range(chunk.shape[1]), range(chunk.shape[2]))
    return np.asarray(memoryview(chunk))[:, rows.start : rows.stop, columns.start : columns.stop]


def _rows(chunks: list[tf.Tensor], window: Window | None = None) -> np.ndarray:
    """A sample of the pixels, one a row; the same sample for the same shape."""
    maps = [_within(chunk, window) for chunk in chunks]
    height, width = maps[0].shape[1:3]
    count = min(height * width, max(1, MOST_ROWS // sum(map(len, maps))))
    random = np.random.default_rng(0)
    picks = [np.divmod(random.choice(height * width, count, replace=False), width) for _ in maps]
    return np.concatenate([m[:, y, x].reshape(-1, m.shape[3]) for m, (y, x) in zip(maps, picks, strict=True)])


def _mean(chunks: list[tf.Tensor], window: Window | None = None) -> np.ndarray:
    return _rows(chunks, window).mean(axis=0, dtype=np.float64).astype(np.float32)


def _recovery(have: np.ndarray, wanted: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The matrix that takes `have` nearest to `wanted`. Where rows are few, it leans to each channel's `own` place."""
    have, wanted = have - have.mean(axis=0), wanted - wanted.mean(axis=0)
    covariance = (have.T @ have).astype(np.float64)
    variance = np.diag(covariance)
    scarcity = min(len(own) / len(have), 1) ** 2
    ridge = np.diag((RIDGE + scarcity) * variance + NOISE_FLOOR * np.median(variance) + 1e-9 * variance.mean() + 1e-30)
    prior = np.eye(wanted.shape[1])[own]
    return np.linalg.solve(covariance + ridge, have.T @ wanted + ridge @ prior).astype(np.float32)


def _match_mean(node: Node, mended: Activations, wanted: np.ndarray, channels: Mapping[str, np.ndarray]) -> Node:
    chunks = mended[node.name]
    shift = wanted[channels[node.name]] - _mean(chunks)
    for index, chunk in enumerate(chunks):
        chunks[index] = tf.nn.bias_add(chunk, shift)
    return node.with_weights(bias=node.weights["bias"] + shift)

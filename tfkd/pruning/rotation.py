"""A residual trunk has no activation, so any mixture of its channels serves. Some mixtures are far easier to prune."""

from collections.abc import Mapping

import numpy as np
from scipy.linalg import eigh

from tfkd.graph.graph import Graph
from tfkd.pruning.selection import Moments
from tfkd.pruning.spaces import Space

FAINTEST_VARIANCE = 1e-4  # of the mean; keeps the mixing invertible where a trunk has spare channels


def rotate_trunks(
    graph: Graph, spaces: list[Space], moments: Mapping[str, Moments]
) -> tuple[Graph, dict[str, Moments]]:
    """The same function and its moments, with trunk channels that are uncorrelated and each matter on their own."""
    nodes, moments = {node.name: node for node in graph.nodes}, dict(moments)
    for space in filter(lambda space: space.is_linear, spaces):
        readers = [node.name for node in space.consumers]
        mix, unmix = _principal_axes([moments[name] for name in readers])
        for name in space.tensors:
            if (node := nodes[name]).op == "conv":
                nodes[name] = node.with_weights(kernel=node.weights["kernel"] @ mix, bias=node.weights["bias"] @ mix)
        for name in readers:
            nodes[name] = nodes[name].with_weights(kernel=unmix @ nodes[name].weights["kernel"])
            old = moments[name]
            moments[name] = Moments(old.mean @ mix, mix.T @ old.covariance @ mix, unmix @ old.sensitivity @ unmix.T)
    return graph.with_nodes(*nodes.values()), moments


def _principal_axes(readers: list[Moments]) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that whitens the channels and makes the embedding's response to them diagonal, and its inverse."""
    covariance = np.mean([moments.covariance for moments in readers], axis=0)
    covariance += np.eye(len(covariance)) * (FAINTEST_VARIANCE * np.diag(covariance).mean() + 1e-30)
    sensitivity = np.sum([moments.sensitivity for moments in readers], axis=0)
    mix = eigh(covariance @ sensitivity @ covariance, covariance)[1]
    return mix, mix.T @ covariance

"""Which channels must be pruned together, and the graph that is left."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tfkd.graph.channels import Group, channels_without, tied_channels, with_channels
from tfkd.graph.graph import INPUT, Graph, Node
from tfkd.graph.operations import OPERATIONS

Kept = Mapping[str, np.ndarray]  # the units that stay, by the name of their space


@dataclass(frozen=True, eq=False)
class Space:
    """Tensors that share channels: the inside of a block, a link of a chain, a residual trunk or attention's heads.

    It is pruned in units. A unit is one channel of each tensor, or several where they are tied, as in a head.
    """

    name: str
    width: int  # in units
    tensors: Group
    consumers: tuple[Node, ...]  # the convolutions that mix these channels into others
    bypass: tuple[str, str] | None  # the residual sum and its shortcut, if the space can go altogether
    is_linear: bool  # only convolutions and sums touch it


def find_spaces(graph: Graph) -> list[Space]:
    """Every space that can be pruned, in running order. The pixels, the embedding and what a LayerNorm reads cannot."""
    spaces = []
    for tensors in tied_channels(graph):
        first, channels = next(iter(tensors.items()))
        consumers = tuple(node for name in tensors for node in graph.readers[name] if _mixes(node))
        if consumers and channels.shape[1] > 1:
            is_linear = all(graph[name].op in ("conv", "add") for name in tensors)
            is_linear &= channels.size == graph.shapes[first][2]
            name = f"{first}:{channels[0, 0]}" if channels[0, 0] else first
            bypass = _bypass(graph, tensors, consumers)
            spaces.append(Space(name, channels.shape[1], tensors, consumers, bypass, is_linear))
    return spaces


def allowed_widths(space: Space) -> list[int]:
    """Rising. Kernels work on 8 or 16 channels at a time, so the widths between cost as much as the next."""
    step = 16 if space.width > 64 and not space.is_linear else 8
    if min(map(len, space.tensors.values())) > 1:  # whole heads
        step = 1
    return [*([0] if space.bypass else []), *range(step, space.width, step), space.width]


def _mixes(node: Node) -> bool:
    return OPERATIONS[node.op].mixes_channels


def _bypass(graph: Graph, tensors: Group, consumers: tuple[Node, ...]) -> tuple[str, str] | None:
    if len(consumers) > 1 or any(channels.size < graph.shapes[name][2] for name, channels in tensors.items()):
        return None
    # A block may open with a normalisation or a depthwise filter.
    shortcuts = [graph[next(iter(tensors))].inputs[0]]
    while shortcuts[-1] != INPUT and not _mixes(node := graph[shortcuts[-1]]) and len(node.inputs) == 1:
        shortcuts.append(node.inputs[0])
    for reader in graph.readers[consumers[0].name]:
        for shortcut in shortcuts:
            if reader.op == "add" and shortcut in reader.inputs:
                return reader.name, shortcut
    return None


def kept_by_tensor(graph: Graph, spaces: list[Space], kept: Kept) -> dict[str, np.ndarray]:
    """The channels that stay in every tensor."""
    cut = (space for space in spaces if space.name in kept)
    return channels_without(graph, ((each.tensors, np.delete(np.arange(each.width), kept[each.name])) for each in cut))


def keep_channels(graph: Graph, spaces: list[Space], kept: Kept) -> Graph:
    """Slices the weights, with no refit. A residual block that keeps no channel is dropped."""
    dropped = [space.bypass for space in spaces if space.bypass and len(kept.get(space.name, [0])) == 0]
    return with_channels(graph.without(dict(dropped)), kept_by_tensor(graph, spaces, kept))

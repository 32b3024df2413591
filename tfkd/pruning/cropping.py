"""Pruning in space: the edges of an aligned face are mostly hair and background, yet every layer pays for them."""

from dataclasses import replace

from tfkd.graph.graph import INPUT, Graph, Node, Padding
from tfkd.graph.operations import OPERATIONS
from tfkd.graph.windows import Sliding

CROP = "input_crop"
Window = tuple[range, range]  # the rows and columns of an uncropped tensor that remain


def can_crop(graph: Graph) -> bool:
    """Not if it is cropped already, or rearranges its pixels."""
    return all(
        isinstance(OPERATIONS[node.op], Sliding)
        or graph.shapes[node.name][:2] in ((1, 1), *(graph.shapes[name][:2] for name in node.inputs))
        for node in graph.nodes
    )


def crop_input(graph: Graph, margins: Padding) -> tuple[Graph, dict[str, Window]]:
    """The graph that ignores `margins` of its input, and the window of each original tensor that it still computes.

    An output pixel stays when the centre of its kernel does, so the trained filters see faces at their usual scale.
    """
    if not any(margins):
        return graph, {name: (range(height), range(width)) for name, (height, width, _) in graph.shapes.items()}
    top, bottom, left, right = margins
    height, width, _ = graph.input_shape
    windows = {INPUT: (range(top, height - bottom), range(left, width - right))}
    nodes = []
    for node in graph.nodes:
        window = max((windows[name] for name in node.inputs), key=lambda window: len(window[0]) * len(window[1]))
        if graph.shapes[node.name][:2] == (1, 1):
            node, window = _covering(node, window), (range(1), range(1))
        elif isinstance(operation := OPERATIONS[node.op], Sliding):
            node, window = _sliding(node, window, graph.shapes[node.name][:2])
        else:
            node = operation.cropped(node, *(slice(kept.start, kept.stop) for kept in window))
        nodes.append(node)
        windows[node.name] = window
    nodes = [replace(node, inputs=tuple(CROP if name == INPUT else name for name in node.inputs)) for node in nodes]
    return replace(graph, nodes=(Node(CROP, "crop", (INPUT,), padding=margins), *nodes)), windows


def _covering(node: Node, window: Window) -> Node:
    """A layer that reads its whole input reads what is left of it."""
    rows, columns = window
    if "kernel" in node.weights:
        return node.with_weights(kernel=node.weights["kernel"][rows.start : rows.stop, columns.start : columns.stop])
    return replace(node, size=(len(rows), len(columns))) if node.op.endswith("pool") else node


def _sliding(node: Node, window: Window, size: tuple[int, ...]) -> tuple[Node, Window]:
    kept, padding = [], []
    for axis, inputs in enumerate(window):
        length, stride, before = node.reach[axis], node.stride[axis], node.padding[2 * axis]
        staying = [i for i in range(size[axis]) if i * stride - before + length // 2 in inputs]
        first_read, last_read = staying[0] * stride - before, staying[-1] * stride - before + length - 1
        kept.append(range(staying[0], staying[-1] + 1))
        padding += [inputs.start - first_read, last_read + 1 - inputs.stop]
    top, bottom, left, right = (max(amount, 0) for amount in padding)
    return replace(node, padding=(top, bottom, left, right)), (kept[0], kept[1])

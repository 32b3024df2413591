"""Training images a second: tfkd's Distiller beside a stock Keras `fit` of the same network, loss and batch.

usage: python pipelines/benchmark_training.py --model M [--pixels P]

Each runs in a process of its own, since TensorFlow decides on oneDNN when it loads.
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
from absl import flags

from tfkd.cli import run_command
from tfkd.errors import TfkdError
from tfkd.models.folding import fold
from tfkd.models.graph import INPUT, Graph, Node
from tfkd.models.loading import load_graph

BATCH_SIZE, STEPS, RATE = 32, 24, 1e-6

FLAGS = flags.FlagValues()
flags.DEFINE_string("model", None, "A file, a run folder or an architecture.", required=True, flag_values=FLAGS)
flags.DEFINE_string("pixels", None, "How a file from elsewhere wants its pixels.", flag_values=FLAGS)


def examples(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    random, count = np.random.default_rng(0), BATCH_SIZE * STEPS
    faces = random.integers(256, size=(count, *graph.input_shape), dtype=np.uint8)
    return faces, random.standard_normal((count, graph.embedding_size), np.float32)


def images_a_second(model: Any, *data: Any) -> float:
    model.fit(*data, batch_size=BATCH_SIZE, steps_per_epoch=2, verbose=0)  # traces the step
    began = time.perf_counter()
    model.fit(*data, batch_size=BATCH_SIZE, verbose=0)
    return BATCH_SIZE * STEPS / (time.perf_counter() - began)


def with_tfkd(graph: Graph) -> float:
    from tfkd.config.stages import Optimization
    from tfkd.distill.distiller import Distiller
    from tfkd.distill.guide import Guide
    from tfkd.distill.settings import DistillSettings
    from tfkd.models.network import to_keras
    from tfkd.training.optimizers import make_optimizer

    teacher = Guide("teacher", width=graph.embedding_size, shares_space=True)
    distiller = Distiller(to_keras(graph), [teacher], DistillSettings(method="feature"))
    distiller.compile(make_optimizer(Optimization(learning_rate=RATE)))
    faces, targets = examples(graph)
    return images_a_second(distiller, {"images": faces, "guides": {"teacher": targets}})


def with_stock_keras(graph: Graph, environment: dict[str, str]) -> float:
    os.environ.update(environment, TF_CPP_MIN_LOG_LEVEL="3")
    import keras

    tensors = {INPUT: keras.Input(graph.input_shape)}
    for node in graph.nodes:
        tensors[node.name] = stock_layer(keras.layers, node, [tensors[name] for name in node.inputs])
    model = keras.Model(tensors[INPUT], keras.layers.Flatten()(tensors[graph.outputs[0]]))
    model.compile(keras.optimizers.Adam(RATE), "cosine_similarity")
    return images_a_second(model, *examples(graph))


def stock_layer(layers: Any, node: Node, inputs: list[Any]) -> Any:
    x, edges = inputs[0], (node.padding[:2], node.padding[2:])
    match node.op:
        case "conv" | "depthwise":
            padding = "same" if node.padding == node.same_padding(x.shape[1:]) else "valid"
            if padding == "valid" and any(node.padding):
                x = layers.ZeroPadding2D(edges)(x)
            if node.op == "depthwise":
                return layers.DepthwiseConv2D(node.window, node.stride, padding)(x)
            return layers.Conv2D(node.weights["bias"].size, node.window, node.stride, padding)(x)
        case "affine":
            return layers.Rescaling(node.weights["scale"], node.weights["shift"])(x)
        case "crop":
            return layers.Cropping2D(edges)(x)
        case "prelu":
            return layers.PReLU(shared_axes=[1, 2])(x)
        case "relu" | "relu6":
            return layers.Activation(node.op)(x)
        case "add":
            return layers.Add()(inputs)
    raise TfkdError(f"This benchmark has no stock layer for {node.op}. Give a MobileFaceNet, MobileNetV1 or IResNet.")


def benchmark(options: Any, _: list[str]) -> None:
    graph = fold(load_graph(options.model, options.pixels))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        speeds = {
            "stock Keras": pool.submit(with_stock_keras, graph, {}).result(),
            "stock Keras, oneDNN on": pool.submit(with_stock_keras, graph, {"TF_ENABLE_ONEDNN_OPTS": "1"}).result(),
            "tfkd": pool.submit(with_tfkd, graph).result(),
        }
    for name, speed in speeds.items():
        print(f"{name:<24}{speed:6.0f} images a second {speed / speeds['stock Keras']:6.2f}x")


if __name__ == "__main__":
    run_command(__doc__, FLAGS, benchmark)

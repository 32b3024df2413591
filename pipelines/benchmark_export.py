"""`tfkd export` beside the other converters: latency on one thread, taking turns, and all-pairs TAR on LFW.

usage: python pipelines/benchmark_export.py --model M --pixels P --calibration FACES --scratch DIR [--lfw DIR]
                                            [--quantizer_python PYTHON]

The peers get the same calibration faces, and the network as tfkd imports and folds it, which is their best case.
ai-edge-quantizer pins another LiteRT, so it runs in the Python that is given. Files in --scratch are used again.
Of the peers, only the faster is scored.
"""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from tfkd import export
from tfkd.cli import run_command
from tfkd.evaluation.comparison import AtChance, compare_models
from tfkd.evaluation.latency import measure_latencies
from tfkd.evaluation.protocols.benchmark import Benchmark
from tfkd.evaluation.protocols.pair_lists import read_lfw
from tfkd.files import write_atomically
from tfkd.graph.graph import Graph
from tfkd.graph.operations import OPERATIONS
from tfkd.graph.windows import with_padding_mode
from tfkd.mobile.ranges import spread
from tfkd.models.loading import load_graph
from tfkd.runtime.inference.embedder import Embedder, load_embedder
from tfkd.runtime.inference.face_spec import FaceSpec
from tfkd.runtime.photos.decoding import read_photo
from tfkd.runtime.photos.faces import FaceReader
from tfkd.runtime.photos.folders import scan

TIMING_SECONDS = 2.0  # for each file
QUANTIZER = """
import sys, numpy
from ai_edge_quantizer import quantizer, recipe
source, faces, target = sys.argv[1:]
peer = quantizer.Quantizer(source, recipe.static_wi8_ai8())
ranges = peer.calibrate({"serving_default": [{"faces": face[None]} for face in numpy.load(faces)]})
peer.quantize(ranges).export_model(target)
"""

FLAGS = flags.FlagValues()
flags.DEFINE_string("model", None, "A recogniser's .onnx or .tflite file.", required=True, flag_values=FLAGS)
flags.DEFINE_string("pixels", None, "How it wants its pixels.", required=True, flag_values=FLAGS)
flags.DEFINE_string("calibration", None, "A folder per person of aligned faces.", required=True, flag_values=FLAGS)
flags.DEFINE_string("scratch", None, "A folder for the converted files.", required=True, flag_values=FLAGS)
flags.DEFINE_string("lfw", None, "LFW's folder. Without it, files are only timed.", flag_values=FLAGS)
flags.DEFINE_string("quantizer_python", None, "A Python that has ai-edge-quantizer.", flag_values=FLAGS)


def converter_of(graph: Graph) -> Any:
    """TensorFlow's converter, on the network in TensorFlow's usual operators, less its scaling of pixels."""
    from tfkd.backend import tf

    opening, *nodes = graph.nodes

    @tf.function(input_signature=[tf.TensorSpec((1, *graph.input_shape), name="faces")], autograph=False)
    def network(faces: Any) -> Any:
        tensors = {opening.name: faces}
        for node in nodes:
            inputs = [tensors[name] for name in node.inputs]
            if node.op == "prelu":  # as Keras spells it, which the converter knows
                slope = node.weights["slope"][None, None]
                tensors[node.name] = tf.nn.relu(inputs[0]) + -slope * tf.nn.relu(-inputs[0])
            elif node.op == "conv":  # and not as the matrix product that trains faster
                x, padding = with_padding_mode(tf, node, inputs[0])
                tensors[node.name] = (
                    tf.nn.conv2d(x, node.weights["kernel"], node.stride, padding) + node.weights["bias"]
                )
            else:
                tensors[node.name] = OPERATIONS[node.op].forward(tf, node, inputs, node.weights)
        return tf.reshape(tensors[graph.outputs[0]], (1, -1))

    holder = tf.Module()
    holder.network = network
    return tf.lite.TFLiteConverter.from_concrete_functions([network.get_concrete_function()], holder)


def peer_files(graph: Graph, options: Any, stem: Path) -> dict[str, Path]:
    files = {"TFLiteConverter": stem.with_suffix(".converter.tflite")}
    if options.quantizer_python:
        files["ai-edge-quantizer"] = stem.with_suffix(".quantizer.tflite")
    if all(path.exists() for path in files.values()):
        return files
    paths = spread(np.array(scan(options.calibration).paths))
    faces = FaceSpec.for_size(*graph.input_shape[:2]).from_standard(np.stack([read_photo(path) for path in paths]))
    faces = faces * graph.nodes[0].weights["scale"] + graph.nodes[0].weights["shift"]
    from tfkd.backend import tf

    converter = converter_of(graph)
    if options.quantizer_python:
        with tempfile.TemporaryDirectory() as private:
            source, saved = Path(private, "float.tflite"), Path(private, "faces.npy")
            source.write_bytes(converter.convert())
            np.save(saved, faces)
            command = [options.quantizer_python, "-c", QUANTIZER, source, saved, files["ai-edge-quantizer"]]
            subprocess.run(command, check=True, capture_output=True)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([face[None]] for face in faces)
    write_atomically(files["TFLiteConverter"], converter.convert())
    return files


def tar_of(lfw: Benchmark, name: str, model: Embedder) -> str:
    try:
        (result,) = compare_models(lfw, {name: model}).report.models
    except AtChance:  # as a converter can leave a network
        return "At chance"
    return f"{100 * result.scores.verification.at_far['1e-4'].tar.value:.2f}"


def benchmark(options: Any, _: list[str]) -> None:
    graph, stem = load_graph(options.model, options.pixels), Path(options.scratch, Path(options.model).name)
    if not (ours := stem.with_suffix(".tfkd.tflite")).exists():
        flags = {"model": options.model, "pixels": options.pixels, "calibration": options.calibration, "output": ours}
        export.main([f"--{name}={value}" for name, value in flags.items()])
    models = {"as given": load_embedder(options.model, options.pixels, 1), "tfkd": load_embedder(ours, threads=1)}
    if (opening := graph.nodes[0]).op == "affine" and all(OPERATIONS[node.op].has_int8 for node in graph.nodes):
        black, step = opening.weights["shift"][0], opening.weights["scale"][0]
        pixels = f"rgb:{black:.6f},{black + 255 * step:.6f}"
        models |= {name: load_embedder(path, pixels, 1) for name, path in peer_files(graph, options, stem).items()}
    latencies = dict(zip(models, measure_latencies(list(models.values()), TIMING_SECONDS), strict=True))
    scores = {}
    if options.lfw:
        slower_peers = sorted(list(models)[2:], key=latencies.__getitem__)[1:]
        lfw = read_lfw(Path(options.lfw), None, FaceReader())
        scores = {name: tar_of(lfw, name, model) for name, model in models.items() if name not in slower_peers}
    print(f"| {stem.name} | ms | tfkd's speed over it | MB | All-pairs TAR at 1e-4 |\n|---|---|---|---|---|")
    for name, model in models.items():
        speed, size = latencies[name] / latencies["tfkd"], model.file_size / 1e6
        print(f"| {name} | {latencies[name]:.3f} | {speed:.2f}x | {size:.2f} | {scores.get(name, '')} |")


if __name__ == "__main__":
    run_command(__doc__, FLAGS, benchmark)

"""Tiny models and made-up faces, whose embeddings can be worked out by hand."""

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper
from PIL import Image


def write_onnx(path, nodes, shape, weights=None):
    graph = helper.make_graph(
        nodes,
        "toy",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.float32(value), name) for name, value in (weights or {}).items()],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


def write_pooling_model(path, mixing=None):
    """The mean of each colour in a 4x4 grid, times `mixing`."""
    nodes = [
        helper.make_node("AveragePool", ["x"], ["pooled"], kernel_shape=[28, 28], strides=[28, 28]),
        helper.make_node("Flatten", ["pooled"], ["flat"]),
        helper.make_node("MatMul", ["flat", "mixing"], ["y"]),
    ]
    return write_onnx(path, nodes, ["n", 3, 112, 112], {"mixing": np.eye(48) if mixing is None else mixing})


def pooled(face):
    """What the pooling model gives with pixels rgb:-1,1."""
    return (np.asarray(face) / 127.5 - 1).reshape(4, 28, 4, 28, 3).mean(axis=(1, 3)).transpose(2, 0, 1).ravel()


def write_flattening_tflite(path, kind, scale=None, zero_point=0):
    model, graph = schema.ModelT(), schema.SubGraphT()
    graph.tensors = []
    for shape in ([1, 112, 112, 3], [1, 112 * 112 * 3]):
        tensor = schema.TensorT()
        tensor.shape, tensor.type = shape, getattr(schema.TensorType, kind)
        if scale:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = [scale], [zero_point]
        graph.tensors.append(tensor)
    reshape, code = schema.OperatorT(), schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.RESHAPE
    reshape.builtinOptionsType, reshape.builtinOptions = schema.BuiltinOptions.ReshapeOptions, schema.ReshapeOptionsT()
    reshape.inputs, reshape.outputs, reshape.builtinOptions.newShape = [0], [1], graph.tensors[1].shape
    graph.inputs, graph.outputs, graph.operators = [0], [1], [reshape]
    model.version, model.subgraphs, model.operatorCodes, model.buffers = 3, [graph], [code], [schema.BufferT()]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def write_people(folder, people=20, photos=4):
    """Faces of 4x4 coloured squares, named as LFW's are. Returns each person's paths."""
    random, paths = np.random.default_rng(0), {}
    for name in ["José_Müller", *(f"Person_{number}" for number in range(1, people))]:
        (folder / name).mkdir(parents=True)
        look = random.normal(128, 25, (4, 4, 3))
        paths[name] = [folder / name / f"{name}_{photo + 1:04d}.jpg" for photo in range(photos)]
        for path in paths[name]:
            squares = np.clip(look + random.normal(0, 30, look.shape), 0, 255).astype(np.uint8)
            Image.fromarray(squares.repeat(28, 0).repeat(28, 1)).save(path)
    return paths


def clustered(people, photos, noise, seed=0, width=64):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(people), photos)
    embeddings = random.normal(size=(people, width))[labels] + noise * random.normal(size=(len(labels), width))
    return embeddings.astype(np.float32), labels

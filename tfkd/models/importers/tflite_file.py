"""Traces a TFLite file, and runs it in LiteRT for the check."""

import struct
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfkd.errors import TfkdError
from tfkd.models.importers import arithmetic, quantised
from tfkd.models.importers.tflite_operators import CLIPS, OPERATORS
from tfkd.models.importers.tracing import Traced, close_trace, needed, open_trace
from tfkd.models.importers.values import NotImportable, Value, translating
from tfkd.runtime.inference.embedder import OPERATOR_CURES
from tfkd.runtime.inference.engines import LiteRtEngine

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
DTYPES = {
    getattr(schema.TensorType, name.upper()): np.dtype(name)
    for name in ("float32", "float16", "int64", "int32", "int16", "int8", "uint8", "bool")
}
FUSED_CLIPS = {getattr(schema.ActivationFunctionType, name): CLIPS[name] for name in ("RELU", "RELU6", "RELU_N1_TO_1")}


def trace_tflite(path: Path, output: int | None = None) -> Traced:
    content = path.read_bytes()
    try:
        if not schema.Model.ModelBufferHasIdentifier(content, 0):
            raise ValueError("it lacks the TFL3 mark")
        return _trace(schema.ModelT.InitFromPackedBuf(content, 0), content, path, output)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, struct.error) as error:
        raise TfkdError(f"{path} is damaged, or is not a TFLite file: {error}. Copy or download it again.") from error


def _trace(model: Any, content: bytes, path: Path, output: int | None) -> Traced:
    network = model.subgraphs[0]
    if len(network.inputs) != 1:
        raise NotImportable(f"it has {len(network.inputs)} inputs, not one image", "Export it with the image alone")
    source = network.tensors[network.inputs[0]]
    stated = source.shape if source.shapeSignature is None else source.shapeSignature
    image = open_trace([size if size > 0 else None for size in stated.tolist()])
    values: dict[int, Any] = {-1: None, network.inputs[0]: image}
    outputs = list(network.outputs if output is None else [network.outputs[output]])
    precision = "float32"
    for operator in needed(network.operators, outputs, lambda operator: (operator.inputs, operator.outputs)):
        code = model.operatorCodes[operator.opcodeIndex]
        name = OPERATOR_NAMES.get(max(code.builtinCode, code.deprecatedBuiltinCode), "of a newer TFLite")
        if code.customCode:
            raise _custom_operator(path, code.customCode.decode())
        with translating(name):
            if name not in OPERATORS:
                raise ValueError("tfkd has no layer for it")
            for index in operator.inputs:
                if index not in values:
                    values[index] = _stored(network.tensors[index], model.buffers, content)
            results = OPERATORS[name](operator.builtinOptions, *(values[index] for index in operator.inputs))
            for index, result in zip(
                operator.outputs, results if isinstance(results, list) else [results], strict=True
            ):
                values[index] = _as_written(result, operator.builtinOptions, network.tensors[index])
        # An operator with integer weights rounds its input too, even if that is a float.
        reads_integers = any(index >= 0 and _is_quantised(network.tensors[index]) for index in operator.inputs)
        if reads_integers and not isinstance(results, np.ndarray):
            precision = "int8"
    return close_trace(image, [values[index] for index in outputs], precision, partial(_run, path, output))


def _custom_operator(path: Path, name: str) -> TfkdError:
    """Not `NotImportable`, which offers to use the file as it is."""
    cure = OPERATOR_CURES["edgetpu" if name.startswith("edgetpu") else "Flex"]
    return TfkdError(f"{path} cannot be trained or exported: operator {name} is not one of TFLite's own.\n{cure}")


def _as_written(result: Value, options: Any, tensor: Any) -> Value:
    """An operator's result after its fused activation, and in the type of the `tensor` that it is written to."""
    if fused := getattr(options, "fusedActivationFunction", 0):
        if fused not in FUSED_CLIPS:
            raise ValueError("its fused activation is not a ReLU")
        result = arithmetic.clip(result, *FUSED_CLIPS[fused])
    dtype = DTYPES[tensor.type]
    if _is_quantised(tensor):
        return quantised.saturate(result, tensor.quantization.scale, tensor.quantization.zeroPoint, dtype)
    if dtype.kind == "f":
        return result
    if not isinstance(result, np.ndarray):
        raise ValueError("it rounds to integers that have no scale")
    return result.astype(dtype, copy=False)


def _stored(tensor: Any, buffers: Any, content: bytes) -> np.ndarray:
    """A constant. Weights that are stored as integers come back as the floats that they stand for."""
    buffer = buffers[tensor.buffer]
    data = memoryview(content)[buffer.offset : buffer.offset + buffer.size] if buffer.offset > 1 else buffer.data
    quantization = tensor.quantization
    if tensor.sparsity or tensor.type not in DTYPES or (quantization and quantization.details):
        raise ValueError("its weights are sparse or packed")
    shape = () if tensor.shape is None else tensor.shape
    array = np.frombuffer(b"" if data is None else data, DTYPES[tensor.type]).reshape(shape)
    if not _is_quantised(tensor):
        return array
    return quantised.dequantise(array, quantization.scale, quantization.zeroPoint, quantization.quantizedDimension)


def _is_quantised(tensor: Any) -> bool:
    scale = tensor.quantization.scale if tensor.quantization else None
    return scale is not None and len(scale) > 0 and tensor.type != schema.TensorType.FLOAT32


def _run(path: Path, output: int | None, batches: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
    engine = LiteRtEngine(path)
    (image,) = engine.inputs
    if image.dtype.kind != "f":
        batches = [quantised.quantise(batch, image.scale or 1, image.zero_point, image.dtype) for batch in batches]
    results = [engine.run(batch.astype(image.dtype)) for batch in batches]
    return results if output is None else [[result[output]] for result in results]

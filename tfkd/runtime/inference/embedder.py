"""Aligned faces to embeddings, with any `.tflite` or `.onnx` recogniser."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from tfkd.errors import TfkdError
from tfkd.files import file_sha256
from tfkd.runtime.inference.engines import open_engine
from tfkd.runtime.inference.face_spec import STANDARD_FACE, FaceSpec
from tfkd.runtime.inference.outputs import choose_embedding
from tfkd.runtime.inference.pixel_check import LabelledFaces, settle_pixels
from tfkd.runtime.inference.pixels import RAW_PIXELS, Pixels, pixels_needed
from tfkd.runtime.inference.resolver import ModelSource, resolve
from tfkd.runtime.metadata import ModelInfo

FACE_SHAPE = STANDARD_FACE.shape
_FREE_BATCH_SIZE = 2  # shares the read of a large dense layer, yet stays in cache
OPERATOR_CURES = {
    "edgetpu": "Give the .tflite file that the Edge TPU compiler was given.",
    "Flex": "Convert the model again in float32 with built-in operators only, or give its Keras or ONNX file.",
}


class NotFinite(TfkdError):
    """The model runs, and overflows."""


class CannotRun(TfkdError):
    """The file's own runtime refuses it."""


def normalise(embeddings: np.ndarray) -> np.ndarray:
    """Unit length along the last axis. A zero vector stays zero, and so matches nobody."""
    embeddings = np.asarray(embeddings, np.float32)
    lengths = np.sqrt(np.einsum("...i,...i->...", embeddings, embeddings))[..., None]
    return embeddings / np.maximum(lengths, np.finfo(np.float32).tiny)


class Embedder:
    """A loaded recogniser. Several threads may call `embed` at once. Without `pixels`, call `with_pixels` first."""

    def __init__(
        self,
        path: Path,
        pixels: Pixels | None,
        info: ModelInfo | None = None,
        threads: int | None = None,
        embedding_output: str | None = None,
    ) -> None:
        self.path, self.info = path, info
        self.threads = threads or cv2.getNumberOfCPUs()
        with self._blaming_the_file():
            self._engine = open_engine(path)
        self.input = self._engine.inputs[0]
        shape = self.input.shape
        if len(self._engine.inputs) != 1 or len(shape) != 4 or 3 not in (shape[1], shape[3]):
            shapes = " and ".join(str(list(tensor.shape)) for tensor in self._engine.inputs)
            raise CannotRun(f"{path} takes {shapes}. A face recogniser takes one batch of colour images.")
        self.channels_first = shape[3] != 3
        height, width = shape[2:] if self.channels_first else shape[1:3]
        self.spec = FaceSpec.for_size(height or FACE_SHAPE[0], width or FACE_SHAPE[1], pixels or RAW_PIXELS)
        if info:
            self.spec = replace(self.spec, template=info.template)
        self._input_values = self.input.tabulate(pixels, path) if pixels else None
        self.output, self.embedding_size = self._find_embedding(embedding_output)

    @property
    def pixels(self) -> Pixels:
        return self.spec.pixels

    @property
    def batch_size(self) -> int:
        """The fewest faces that one run of the model takes."""
        return self.input.shape[0] or 1

    @property
    def file_size(self) -> int:
        """In bytes, with any weights that lie in other files."""
        return sum(file.stat().st_size for file in self._engine.files)

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the embeddings would."""
        if self.info:
            return self.info.fingerprint
        parts = [*map(file_sha256, self._engine.files), str(self.pixels)]
        parts += [f"output {self.output}"] if self.output else []
        parts += [] if self.spec.is_standard else [str(self.spec.template)]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()

    @property
    def former_fingerprint(self) -> str:
        """What version 1 galleries hold. It left out external weights, the output and the template."""
        if self.info:
            return self.info.fingerprint
        return hashlib.sha256(f"{file_sha256(self.path)} {self.pixels}".encode()).hexdigest()

    @property
    def space_id(self) -> str:
        """Equal for models whose embeddings can be compared. A model that shares no other's space founds its own."""
        return self.info.space.id if self.info and self.info.space else self.fingerprint

    def with_threads(self, threads: int) -> "Embedder":
        twin = copy(self)
        twin.threads = threads
        return twin

    def with_pixels(self, pixels: Pixels) -> "Embedder":
        twin = copy(self)
        twin.spec, twin._input_values = replace(self.spec, pixels=pixels), self.input.tabulate(pixels, self.path)
        vars(twin).pop("fingerprint", None)
        return twin

    def embed(self, faces: np.ndarray) -> np.ndarray:
        """Standard crops, uint8 RGB `[n, 112, 112, 3]`, to float32 `[n, embedding_size]`, not normalised."""
        return self.embed_aligned(self.spec.from_standard(np.asarray(faces)))

    def embed_aligned(self, faces: np.ndarray) -> np.ndarray:
        """As `embed`, for faces that `spec.align` cut from their photos."""
        if faces.dtype != np.uint8 or faces.shape[1:] != self.spec.shape:
            wanted = "uint8 [n, {}, {}, 3]".format(*self.spec.size)
            raise TfkdError(f"Aligned faces are {wanted}, but these are {faces.dtype} {faces.shape}.")
        if not len(faces):
            return np.empty((0, self.embedding_size), np.float32)
        step = self.input.shape[0] or min(_FREE_BATCH_SIZE, -(-len(faces) // self.threads))
        batches = [faces[start : start + step] for start in range(0, len(faces), step)]
        if self.threads == 1 or len(batches) == 1:
            return np.concatenate([self._embed_batch(batch) for batch in batches])
        with ThreadPoolExecutor(self.threads) as pool:
            return np.concatenate(list(pool.map(self._embed_batch, batches)))

    def require_self_test(self) -> None:
        """Stops if the file carries a self-test, and fails it on this machine."""
        test = self.info and self.info.self_test
        if test and not test.passes(self.embed_aligned(test.image(self.spec.size)[None])[0]):
            raise TfkdError(f"{self.path} fails its self-test on this machine. Copy or export it again.")

    def model_input(self, faces: np.ndarray) -> np.ndarray:
        """At most one batch of faces aligned to `spec`, in the order, scale and type that the model takes."""
        if len(faces) < self.batch_size:
            faces = np.resize(faces, (self.batch_size, *self.spec.shape))
        if self._input_values is not None:
            rows = cv2.LUT(faces.reshape(-1, *faces.shape[2:]), self._input_values)
            faces = rows.reshape(faces.shape).astype(self.input.dtype, copy=False)
        if self.pixels.order == "bgr":
            faces = faces[..., ::-1]
        return np.ascontiguousarray(faces.transpose(0, 3, 1, 2) if self.channels_first else faces)

    def _find_embedding(self, wanted: str | None) -> tuple[int, int]:
        """Its position among the outputs, and its length. Files often leave shapes unstated, so this runs the model."""
        shape = (3, *self.spec.size) if self.channels_first else self.spec.shape
        with self._blaming_the_file():
            outputs = self._engine.run(np.zeros((self.batch_size, *shape), self.input.dtype))
        shapes = [output.shape[1:] if output.shape[:1] == (self.batch_size,) else () for output in outputs]
        place = choose_embedding(self.path, self._engine.output_names, shapes, wanted)
        return place, max(shapes[place])

    def _embed_batch(self, faces: np.ndarray) -> np.ndarray:
        batch = self.model_input(faces)
        with self._blaming_the_file():
            output = self._engine.run(batch)[self.output].reshape(len(batch), self.embedding_size)
        if not np.isfinite(output).all():
            raise NotFinite(f"{self.path} gives NaN or infinity. Check the file, and that it wants {self.pixels}.")
        return output[: len(faces)]

    @contextmanager
    def _blaming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ImportError, MemoryError):
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            cause = " ".join(str(error).split())[:300]
            cure = next((f"\n{cure}" for sign, cure in OPERATOR_CURES.items() if sign in cause), "")
            raise CannotRun(f"{self.path} is damaged, or is a model that cannot run here: {cause}{cure}") from error


def load_embedder(
    model: str | os.PathLike[str] | ModelSource,
    pixels: str | None = None,
    threads: int | None = None,
    *,
    embedding_output: str | None = None,
    labelled: LabelledFaces | None = None,
) -> Embedder:
    """Opens a model file, a run folder or a named model, to run on `threads` cores (by default, all).

    tfkd's own files and named models know their pixels. For a file from elsewhere, `labelled` is called, and its
    faces measure `pixels`, or check the value given.
    """
    source = model if isinstance(model, ModelSource) else resolve(model)
    path = source.runnable_file
    if source.pixels:
        return Embedder(path, source.info.spec.pixels if source.info else source.pixels, source.info, threads)
    return open_foreign(source.name, path, pixels, threads, embedding_output, labelled)


def open_foreign(
    name: str, path: Path, pixels: str | None, threads: int | None, output: str | None, labelled: LabelledFaces | None
) -> Embedder:
    """A file that does not state its pixels. Messages call it `name`."""
    if pixels is None and labelled is None:
        raise pixels_needed(name)
    stated = None if pixels is None else Pixels.parse(pixels)
    return settle_pixels(name, Embedder(path, None, None, threads, output), stated, labelled)

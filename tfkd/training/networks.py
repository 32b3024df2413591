"""A teacher, assistant or student, whether it came as a file or was made by the run."""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tfkd.config.specs import NetworkSpec
from tfkd.errors import TfkdError
from tfkd.files import write_atomically
from tfkd.graph.folding import fold
from tfkd.graph.graph import Graph
from tfkd.mobile.grids import Ranges
from tfkd.mobile.tflite.writer import write_tflite
from tfkd.models.loading import NotImportable, load_graph
from tfkd.models.sources import open_embedder, resolve_model
from tfkd.runtime.inference.embedder import Embedder, normalise
from tfkd.runtime.inference.pixel_check import LabelledFaces
from tfkd.runtime.inference.pixels import RAW_PIXELS

_FACES_AT_ONCE = 128  # against a million centres, that is half a gigabyte


@dataclass(eq=False)
class Network:
    name: str
    space: Hashable  # shared by a network and those pruned from it, whose embeddings can be compared directly
    load: Callable[[], Graph]
    scratch: Path
    file: Embedder | None = None  # a user's file, which teaches as it is even if it cannot be imported
    head: np.ndarray | None = None  # learned centres of the training people
    trained: bool = True

    @cached_property
    def graph(self) -> Graph:
        return self.load()

    @cached_property
    def embedder(self) -> Embedder:
        """The fastest way to run it: tfkd's own float file beats both TensorFlow and a file from elsewhere."""
        if self.file and self.parameters is None:
            return self.file
        path = self.scratch / f"{self.graph.fingerprint[:16]}.tflite"
        if not path.exists():
            write_atomically(path, write_tflite(fold(self.graph)))
        return Embedder(path, RAW_PIXELS)

    @cached_property
    def embed_with_tensorflow(self) -> Callable[[np.ndarray], np.ndarray]:
        """For GPUs, which LiteRT does not use."""
        from tfkd.models.network import to_keras

        model = to_keras(fold(self.graph))
        return lambda faces: model.predict(faces.astype(np.float32), _FACES_AT_ONCE, verbose=0)

    @property
    def as_given(self) -> Embedder:
        """What its size and latency are measured on."""
        return self.file or self.embedder

    @property
    def fingerprint(self) -> str:
        return self.file.fingerprint if self.file else self.graph.fingerprint

    def former_fingerprints(self) -> Iterator[str]:
        """What a run folder of version 1 may hold for it."""
        if self.file:
            yield self.file.former_fingerprint
        if self.parameters is not None:
            yield self.graph.fingerprint

    @property
    def width(self) -> int:
        return self.file.embedding_size if self.file else self.graph.embedding_size

    @cached_property
    def parameters(self) -> int | None:
        """None for a file that cannot be imported."""
        try:
            return self.graph.parameter_count
        except NotImportable:
            return None

    def renamed(self, name: str) -> "Network":
        namesake = copy(self)
        namesake.name = name
        return namesake

    def in_int8(self, graph: Graph, ranges: Ranges) -> "Network":
        """As the file of its quantised graph, which can only be run."""
        content = write_tflite(graph, ranges)
        path = self.scratch / f"{hashlib.sha256(content).hexdigest()[:16]}.tflite"
        if not path.exists():
            write_atomically(path, content)
        return self.as_file(Embedder(path, RAW_PIXELS))

    def as_file(self, file: Embedder) -> "Network":
        def load() -> Graph:
            raise NotImportable(f"{file.path} is only for running")

        return Network(self.name, self.space, load, self.scratch, file)

    def derived(self, graph: Graph, name: str | None = None, head: np.ndarray | None = None) -> "Network":
        """A trained or pruned descendant, in the same embedding space."""
        return Network(name or self.name, self.space, lambda: graph, self.scratch, head=head)


def open_network(spec: NetworkSpec, scratch: Path, seed: int, labelled: LabelledFaces | None = None) -> Network:
    """The model that a spec starts from, before any training or pruning. `labelled` faces measure its pixels."""
    model, pixels, output, file = str(spec.model), spec.pixels, spec.embedding_output, None
    if resolve_model(model).kind not in ("architecture", "run", "network"):
        file = open_embedder(model, pixels, embedding_output=output, labelled=labelled)
        pixels = str(file.pixels)

    def load() -> Graph:
        return load_graph(model, pixels, embedding_output=output, embedding_size=spec.embedding_size, seed=seed)

    return Network(spec.source_title, spec.source, load, scratch, file, trained=not spec.is_architecture)


@contextmanager
def blamed_on(key: str) -> Iterator[None]:
    """Says which of the config's networks an error is about."""
    try:
        yield
    except TfkdError as error:
        raise TfkdError(f"{key}: {error}") from error


def top1_accuracy(embeddings: np.ndarray, labels: np.ndarray, centres: np.ndarray) -> float:
    centres, starts = normalise(centres), range(0, len(labels), _FACES_AT_ONCE)
    guesses = [(embeddings[start : start + _FACES_AT_ONCE] @ centres.T).argmax(1) for start in starts]
    return float(np.mean(np.concatenate(guesses) == labels))

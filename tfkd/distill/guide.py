"""A network that the student learns from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tfkd.distill.term import Role
from tfkd.errors import TfkdError
from tfkd.runtime.inference.embedder import normalise

ROWS_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class Guide:
    """The teacher, an assistant, or an extra teacher. Its logits are `scale * cos(embedding, centre)`.

    Attributes:
        centres: `[classes, width]`: its learned head, or `class_centres` of its embeddings. Only logits need them.
        network: A Keras model from images to embeddings. Without one, each batch brings `batch["guides"][name]`.
        width: The embedding's width, where neither `centres` nor `network` tells it.
        shares_space: The student was pruned from this guide, so their embeddings can be compared directly.
    """

    name: str
    role: Role = "teacher"
    centres: np.ndarray | None = None
    network: Any = None
    width: int | None = None
    shares_space: bool = False

    @property
    def embedding_size(self) -> int:
        if self.centres is not None:
            return self.centres.shape[1]
        if self.width is not None:
            return self.width
        if self.network is not None and self.network.inputs:
            return self.network.output_shape[-1]
        raise TfkdError(f"The embedding width of the guide {self.name} is unknown. Give it `width` or `centres`.")


def class_centres(embeddings: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """The direction of each class's mean unit embedding, `[classes, width]`; zero for a class with no image.

    Rows labelled -1 (validation images) are left out. `embeddings` may be memory-mapped.
    """
    sums = np.zeros((classes, embeddings.shape[1]), np.float32)
    for start in range(0, len(labels), ROWS_AT_ONCE):
        rows = start + np.flatnonzero(labels[start : start + ROWS_AT_ONCE] >= 0)
        rows = rows[np.argsort(labels[rows], kind="stable")]
        present, firsts = np.unique(labels[rows], return_index=True)
        sums[present] += np.add.reduceat(normalise(embeddings[rows]), firsts)
    return normalise(sums)

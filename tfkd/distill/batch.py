"""The forms in which a batch may arrive."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tfkd.backend import keras, tf
from tfkd.errors import TfkdError


@dataclass(frozen=True)
class Batch:
    images: tf.Tensor | None
    labels: tf.Tensor | None
    guides: Mapping[str, tf.Tensor]

    @classmethod
    def from_data(cls, data: Any) -> "Batch":
        """Reads `images`, `(images, labels)` or `{"images": ..., "labels": ..., "guides": {name: embeddings}}`."""
        inputs, labels, sample_weights = keras.utils.unpack_x_y_sample_weight(data)
        if sample_weights is not None:
            raise TfkdError("A Distiller takes no sample or class weights. Resample the data set instead.")
        parts = inputs if isinstance(inputs, Mapping) else {"images": inputs}
        images, labels = parts.get("images"), parts.get("labels", labels)
        return cls(
            None if images is None else tf.cast(images, tf.float32),
            None if labels is None else tf.reshape(tf.cast(labels, tf.int32), (-1,)),
            parts.get("guides", {}),
        )

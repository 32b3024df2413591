"""Runs the guides once over the validation images, for the weight search."""

from collections.abc import Iterable, Sequence
from typing import Any

from tfkd.backend import tf
from tfkd.distill.batch import Batch
from tfkd.distill.cast import Cast, CastOutputs
from tfkd.distill.guide import Guide
from tfkd.distill.sampling import ClassSample
from tfkd.distill.search import WeightSearch, search_weights
from tfkd.distill.settings import DistillSettings
from tfkd.distill.term import SOURCES


def find_weights(
    guides: Sequence[Guide], batches: Iterable[Any], settings: DistillSettings, seed: int = 0
) -> WeightSearch:
    """`batches` hold labelled images that no centre was made from. Cached guides need no `images` in them."""
    cast = Cast(guides, settings)
    cast.check_ensembles()
    cast.prepare_centres(*SOURCES)

    def probabilities_and_labels(data: Any) -> tuple[Any, Any]:
        batch = Batch.from_data(data)
        outputs = CastOutputs(cast, batch, ClassSample(), training=False)
        return tf.stack([outputs.probabilities(source) for source in SOURCES]).numpy(), tf.identity(
            batch.labels
        ).numpy()

    return search_weights(map(probabilities_and_labels, batches), settings.search_draws, seed)

"""What the teacher and the assistants give the student: cached embeddings, class centres and ensemble weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tfkd.config.optimization import Optimization
from tfkd.data.batches import Batches
from tfkd.data.views import PLAIN
from tfkd.distill.guide import Guide
from tfkd.distill.term import Role
from tfkd.distill.weights import find_weights, find_weights_by_verification
from tfkd.evaluation.embedding import share_a_space
from tfkd.evaluation.report.results import WeightSearch
from tfkd.models.network import to_keras
from tfkd.training.budget import views_that_pay
from tfkd.training.context import Run
from tfkd.training.networks import Network
from tfkd.training.records import Passes, Searched
from tfkd.training.stages.casting import Cast
from tfkd.training.stages.guide_passes import TrainingPasses, embed_sample
from tfkd.training.stages.int8_teachers import gains_from_int8, in_int8

_SEARCH_BATCH_SIZE, _MOST_SEARCH_FACES = 128, 2000
_FACES_TOGETHER = 4  # of one person, for a loss that needs genuine pairs


class Teaching:
    """Creating one does the teacher passes and the weight search."""

    def __init__(self, run: Run, cast: Cast) -> None:
        self._run, self._cast, self._settings = run, cast, run.config.distill_settings
        run.folder.charge_to(Passes.activity)
        self.live = [network for role, network in cast.guides if self._learns(role)]
        self._frozen = [network for network in cast.networks if network not in self.live]
        for network in cast.networks:  # now, so that the end of the run is quick
            embed_sample(run, network, run.split.unseen_sample)
            embed_sample(run, network, run.split.validation_sample)
        self._record = run.stage(Passes, self._first_passes, together=True)
        self._passes = TrainingPasses(run, self._record.spoilt)
        self._cached = self._as_run(self._record.in_int8, self._record.spoilt)
        for view in range(self._record.views):  # the cache may have been emptied since
            self._passes.cache_view(self._cached, view)
        self.centres = {network.name: self.centres_of(network) for network in (*self.live, *self._cached)}
        self.weights = run.stage(Searched, self._search).search.best if self._settings.searches_weights else None

    def centres_of(self, network: Network) -> np.ndarray | None:
        if not self._run.split.class_count:
            return None
        if network.head is None:
            self._passes.cache_view([network], PLAIN)
        return self._passes.centres_of(network)

    def batches(self, options: Optimization, seed_offset: int = 0) -> Batches:
        config, record = self._run.config, self._record
        lookups = {network.name: self._passes.cache_of(network).read for network in self._cached}
        seed, together = config.seed + seed_offset, _FACES_TOGETHER if self._settings.needs.pairs else 1
        return Batches(
            self._run.split,
            options.batch_size,
            seed,
            record.views,
            config.data.jitter,
            lookups,
            record.spoilt,
            together,
        )

    def guides(self) -> list[Guide]:
        """Those that learn get a Keras network, so call it in the strategy's scope."""
        return [
            replace(self._guide(role, network), network=to_keras(network.graph) if network in self.live else None)
            for role, network in self._cast.guides
        ]

    def _guide(self, role: Role, network: Network) -> Guide:
        shares_space = network.space == self._cast.student.space or network.name in self._record.in_student_space
        return Guide(network.name, role, self.centres[network.name], width=network.width, shares_space=shares_space)

    def _learns(self, role: Role) -> bool:
        learning = role == "teacher" or (role != "extra" and "assistants" in self._settings.active_terms)
        return learning and self._settings.mode == "online"

    def _as_run(self, int8_names: Sequence[str], spoilt: float) -> list[Network]:
        return [in_int8(self._run, each, spoilt) if each.name in int8_names else each for each in self._frozen]

    def _first_passes(self) -> Passes:
        run, wanted, spoilt = self._run, self._run.config.data.certain_views, self._run.config.data.spoilt
        cosines = self._cosines_in_student_space()
        if is_brief := run.workers.agree(self._starts_below_stop_loss(cosines))[0]:
            run.say("Pruning lost so little that training will be brief")
            wanted = 1
        # INT8's own error would keep a nearly lossless student above its `stop_loss`.
        tried = [] if is_brief else self._frozen
        names = [each.name for each in tried if run.workers.agree(gains_from_int8(run, each, wanted))[0]]
        if run.config.data.views == "auto" and not is_brief:
            wanted = views_that_pay(run, self._cast.student, self._as_run(names, spoilt))
        if self._frozen:
            faces = f"{len(run.split.training):,} faces in up to {wanted} view{'s' * (wanted > 1)}"
            run.say(f"Teacher passes: {faces}" + f", with {' and '.join(names)} in INT8" * bool(names))
        views = TrainingPasses(run, spoilt).cache_views(self._as_run(names, spoilt), wanted)
        cosine = min(cosines.values()) if len(cosines) == len(self._cast.guides) > 0 else None
        return Passes(
            views=views, wanted=wanted, spoilt=spoilt, in_int8=names, in_student_space=list(cosines), cosine=cosine
        )

    def _cosines_in_student_space(self) -> dict[str, float]:
        """A student need not be pruned in this run to share a teacher's space: it may be an earlier run's."""
        run, student = self._run, self._cast.student
        if not (student.trained and self._cast.networks):
            return {}
        own = run.embed_held_out(student)
        others = {network.name: embed_sample(run, network, run.split.unseen_sample) for network in self._cast.networks}
        return {name: float((own * other).sum(1).mean()) for name, other in others.items() if share_a_space(own, other)}

    def _starts_below_stop_loss(self, cosines: dict[str, float]) -> bool:
        """Known ahead where the loss is the cosine to one network, in whose space the student is.

        Near that network, `spkd` is far smaller than `feature`, so it is left out.
        """
        terms, stop_loss = self._settings.active_terms, self._run.config.training.stop_loss
        if (
            stop_loss is None
            or terms.keys() - {"spkd"} != {"feature"}
            or not len(cosines) == len(self._cast.guides) == 1
        ):
            return False
        return terms["feature"].weight * (1 - sum(cosines.values())) <= stop_loss

    def _search(self) -> Searched:
        run, split, settings = self._run, self._run.split, self._settings.model_copy(update={"mode": "frozen"})
        by_class = settings.searches_by_class
        sample = split.validation_sample if by_class else split.unseen_sample.first_people(_MOST_SEARCH_FACES)
        embeddings = {network.name: embed_sample(run, network, sample) for network in self._cast.networks}
        guides = [self._guide(role, network) for role, network in self._cast.guides]
        if by_class:
            size = _SEARCH_BATCH_SIZE
            batches = (
                {"labels": sample.labels[part], "guides": {name: rows[part] for name, rows in embeddings.items()}}
                for part in (slice(start, start + size) for start in range(0, len(sample.labels), size))
            )
            search = find_weights(guides, batches, settings, run.config.seed)
        else:
            search = find_weights_by_verification(guides, embeddings, sample.labels, settings, run.config.seed)
        run.say("Weights found: teacher {:.2f}, homogeneous {:.2f}, heterogeneous {:.2f}".format(*search.weights))
        found = search.to_report()
        best = search.weights[0], search.weights[1], search.weights[2]
        draws, accuracies = found["draws"], found["accuracies"]
        return Searched(
            search=WeightSearch(draws=draws, accuracies=accuracies, best=best, best_accuracy=found["accuracy"])
        )

"""Opens and checks the models that a run starts from."""

from collections.abc import Hashable
from functools import cache
from typing import Any

import numpy as np

from tfkd.config.specs import NetworkSpec
from tfkd.data.face_set import Sample
from tfkd.errors import TfkdError
from tfkd.evaluation.people import score_people
from tfkd.runtime.inference.pixel_check import LabelledFaces, pixel_sample
from tfkd.training.context import Run
from tfkd.training.networks import Network, blamed_on, open_network
from tfkd.training.plan import pretraining_seed
from tfkd.training.stages.guide_passes import embed_sample

OWN_STUDENT = "student"


def open_sources(run: Run) -> dict[Hashable, Network]:
    """Every model that the run starts from, once each. Whatever can be wrong with one shows here, before any work."""
    config = run.config
    sources: dict[Hashable, Network] = {}
    labelled = cache(lambda: _labelled_faces(run))
    for role, spec in (*config.guides, ("student", config.student_spec)):
        with blamed_on(role):
            origin = origin_of(role, spec)
            if not spec.is_architecture and run.folder.path.resolve() == spec.source[0]:
                raise TfkdError("a run cannot start from its own folder. Give it more minutes, or another --output.")
            if origin not in sources:
                seed = config.seed if origin == OWN_STUDENT else pretraining_seed(config, role) + 1 + len(sources)
                sources[origin] = _open(run, spec, seed, labelled)
                sources[origin].space = origin
            source = sources[origin]
            learns = (config.distill.mode == "online" and role != "extra") or (config.tailors and role == "teacher")
            if role == "student" or spec.cut or learns:
                _ = source.graph  # it must be trainable
            if source.trained:
                run.folder.check_input(spec.input_name, source.fingerprint, source.former_fingerprints())
    return sources


def _open(run: Run, spec: NetworkSpec, seed: int, labelled: LabelledFaces) -> Network:
    """A file's pixels are measured or checked once in a run."""
    state, scratch = run.folder.state, run.folder.path / "networks"
    if spec.input_name in state.inputs:
        known = spec.model_copy(update={"pixels": state.pixels.get(spec.input_name, spec.pixels)})
        return open_network(known, scratch, seed)
    network = open_network(spec, scratch, seed, labelled)
    if network.file:
        state.pixels[spec.input_name] = str(network.file.pixels)
    return network


def _labelled_faces(run: Run) -> tuple[np.ndarray, np.ndarray] | None:
    faces = run.split.faces
    if faces.labels is None:
        return None
    chosen = pixel_sample(faces.labels)
    sample = Sample.read(faces, chosen, faces.labels[chosen])
    return sample.faces, sample.labels


def check_sources(run: Run, sources: dict[Hashable, Network]) -> None:
    """A broken model still gives embeddings, so each must show that it tells people apart."""
    config, sample = run.config, run.split.unseen_sample
    terms = config.distill_settings.active_terms
    checked = {
        spec.source: (role, spec)
        for role, spec in (("student", config.student_spec), *config.guides)
        if role != "extra"
        or any(term.needs.uses(spec.title, "extra") for key, term in terms.items() if key != "cross_modal")
    }
    for origin, (role, spec) in checked.items():
        if not spec.is_architecture:
            pairs = score_people(embed_sample(run, sources[origin], sample), sample.labels).pairs
            if pairs and pairs.accuracy.value < config.min_guide_accuracy:
                fed = f"with pixels {file.pixels}" if (file := sources[origin].file) else "here"
                raise TfkdError(
                    f"{role}: {spec.model} cannot tell people apart {fed}: it gets {pairs.accuracy.value:.0%} of "
                    f"held-out pairs right, and `min_guide_accuracy` is {config.min_guide_accuracy:.0%}.\n"
                    "Check the faces' labels, the model, and --pixels (`pixels` in a config)."
                )


def origins_to_pretrain(run: Run) -> list[Any]:
    config = run.config
    origins = [spec.source for _, spec in config.guides if spec.is_architecture]
    return list(dict.fromkeys([*origins, *[origin_of("student", config.student_spec)] * config.pretrains_student]))


def origin_of(role: str, spec: NetworkSpec) -> Hashable:
    """A student with a teacher's architecture still starts from weights of its own, unless it is pruned from it."""
    return OWN_STUDENT if role == "student" and spec.is_architecture and not spec.cut else spec.source

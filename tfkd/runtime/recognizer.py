"""Enrol, identify and verify people: the Python API behind `tfkd.recognize`."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from tfkd.errors import TfkdError
from tfkd.runtime.enrolment import Enroller, People
from tfkd.runtime.gallery_models import open_model
from tfkd.runtime.inference.embedder import normalise
from tfkd.runtime.inference.pixel_check import LabelledFaces
from tfkd.runtime.matching.decisions import IDENTIFY_RATE, VERIFY_RATE, Cutoff
from tfkd.runtime.matching.gallery import Gallery
from tfkd.runtime.matching.gate import Gate, gate_for
from tfkd.runtime.matching.published import DEFAULT_MODEL
from tfkd.runtime.matching.snapshot import Snapshot
from tfkd.runtime.photos import folders
from tfkd.runtime.photos.alignment import Pyramid
from tfkd.runtime.photos.decoding import Photo, UnusablePhoto, describe, read_photo
from tfkd.runtime.photos.detector import Detector, Face
from tfkd.runtime.photos.faces import FaceReader, NoFace
from tfkd.runtime.photos.folders import people_in
from tfkd.runtime.photos.liveness import NOT_LIVE, Liveness
from tfkd.runtime.photos.parallel import map_photos
from tfkd.runtime.photos.subject import clear_subject
from tfkd.runtime.results import Enrolment, Identification, Match, Verification

__all__ = ["Enrolment", "Identification", "Match", "Recognizer", "UnusableFace", "Verification", "people_in"]

File = str | os.PathLike[str]


class UnusableFace(UnusablePhoto):
    """The gate or the liveness check refused it."""

    @classmethod
    def in_photo(cls, photo: Photo, reason: str) -> "UnusableFace":
        cure = "Photograph the person in front of you." if reason == NOT_LIVE else "Use a sharp, well-lit photo."
        error = cls(f"{describe(photo)} shows an unusable face: {reason}. {cure}")
        error.reason = reason
        return error


class Recognizer:
    """A model, a detector and, for all but `verify`, a gallery file. Safe to share between threads.

    A photo is a path, an encoded image, or an RGB array. `false_accept_rate` replaces the default of `identify` (per
    stranger) and of `verify` (per pair); `threshold` is a fixed cosine in place of both. `liveness` is one or more
    MiniFASNet files. `labelled` gives faces on which to measure or check `pixels`.
    """

    def __init__(
        self,
        model: File = DEFAULT_MODEL,
        gallery: File | None = None,
        *,
        detector: str | Path = "yunet",
        pixels: str | None = None,
        embedding_output: str | None = None,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        liveness: File | Sequence[File] | None = None,
        labelled: LabelledFaces | None = None,
    ) -> None:
        if false_accept_rate is not None and threshold is not None:
            raise TfkdError("Give a false-accept rate or a threshold, not both.")
        if false_accept_rate is not None and not 1e-15 <= false_accept_rate < 1:
            raise TfkdError(f"A false-accept rate is a fraction such as 0.001 or 1e-5, not {false_accept_rate}.")
        if threshold is not None and not -1 <= threshold <= 1:
            raise TfkdError(f"A threshold is a cosine from -1 to 1, not {threshold}.")
        self._rate, self._threshold, self._detector_name = false_accept_rate, threshold, detector
        files = [liveness] if isinstance(liveness, str | os.PathLike) else liveness
        self._liveness = Liveness(files) if files else None
        known = [] if gallery is None else Gallery(gallery).models()
        self.embedder, self._model = open_model(model, known, pixels, embedding_output, labelled)
        self._gallery = None if gallery is None else Gallery(gallery, self._model, self.embedder.embedding_size)
        self._detector = Detector(detector)

    @property
    def gallery(self) -> Gallery:
        if self._gallery is None:
            raise TfkdError("This needs a gallery: Recognizer(model, gallery='people.db').")
        return self._gallery

    def enroll(self, name: str, photo: Photo) -> Enrolment:
        """Returns once the face is on disk. Raises `UnusablePhoto` for one that is unfit, or of someone else."""
        enrolment = self._enroller().enroll(name, photo)
        if enrolment.refused:
            raise enrolment.refused[0]
        return enrolment

    def enroll_people(self, people: People, on_stored: Callable[[Enrolment], None] | None = None) -> list[Enrolment]:
        """Works on all cores, and tells `on_stored` of each person once on disk. Unfit photos stop no others."""
        enrolments = []
        with closing(self._enroller().enroll_people(people)) as stored:
            for enrolment in stored:
                enrolments.append(enrolment)
                if on_stored:
                    on_stored(enrolment)
        return enrolments

    def identify(self, photo: Photo) -> Identification:
        """Every face in the photo, against the gallery as it is now."""
        known = self.gallery.snapshot()
        gate, cutoffs, pyramid = self._gate(known), self._cutoffs(known), Pyramid(read_photo(photo))
        matches = []
        for face in self._detector.find_all(pyramid):
            embedding, reason = self._judge(gate, pyramid, face)
            name, score = (None, known.search(embedding)[1]) if reason else known.identify(embedding, gate, cutoffs)
            left, top, width, height = face.visible_box(pyramid)
            box = round(left), round(top), round(left + width) - round(left), round(top + height) - round(top)
            matches.append(Match(name, score, box, reason is None, reason))
        matches.sort(key=lambda match: -match.box[2] * match.box[3])
        lowest = _lowest(cutoffs)
        return Identification(matches, lowest.cosine, lowest.warning)

    def identify_cutoff(self, known: Snapshot) -> Cutoff:
        """The lowest of the thresholds that hold for the gallery's faces."""
        return _lowest(self._cutoffs(known))

    def verify(self, first: Photo, second: Photo) -> Verification:
        """Whether the most prominent faces of the two photos are one person's."""
        known = self._gallery.snapshot() if self._gallery else Snapshot(self._model, 0)
        if self._threshold is None:
            cutoff = known.model.cutoff(known.model, self._rate or VERIFY_RATE)
        else:
            cutoff = Cutoff(self._threshold)
        gate = self._gate(known)
        (one, reason), (other, other_reason) = (self._judge(gate, *self._subject(photo)) for photo in (first, second))
        reason = reason or other_reason
        same = reason is None and bool(gate.matches(one[None], other[None], cutoff.cosine)[0, 0])
        return Verification(same, float(one @ other), cutoff.cosine, cutoff.warning, reason is None, reason)

    def embed(self, photo: Photo) -> np.ndarray:
        """The unit-length embedding of the most prominent face, usable or not."""
        pyramid, face = self._subject(photo)
        return self._embed(self.embedder.spec.align(pyramid, face.points))

    def embed_usable(self, photo: Photo, gate: Gate | None = None) -> np.ndarray:
        """The embedding that enrolment would store. Raises `UnusablePhoto` for an unfit photo."""
        pyramid = Pyramid(read_photo(photo))
        face = clear_subject(self._detector.find_all(pyramid), pyramid, photo)
        embedding, reason = self._judge(gate or self.model_gate, pyramid, face)
        if reason:
            raise UnusableFace.in_photo(photo, reason)
        return embedding

    def embed_people(self, folder: str | Path) -> tuple[np.ndarray, np.ndarray]:
        """Embeddings and labels of a data set with a subfolder per person, to calibrate on."""
        photos, labels = folders.labelled_photos(folder)
        embeddings, kept = self.embed_set(photos)
        return embeddings, labels[kept]

    def embed_set(self, photos: Sequence[Path]) -> tuple[np.ndarray, list[int]]:
        """Embeddings of a data set's photos, which may be aligned already, and the positions of those with a face."""
        reader = FaceReader(self._detector_name).for_set(photos)
        results = list(map_photos(lambda photo: self.embedder.embed(reader.read(photo)[None])[0], photos, "Embedding"))
        kept = [place for place, result in enumerate(results) if isinstance(result, np.ndarray)]
        return np.array([results[place] for place in kept]).reshape(len(kept), self.embedder.embedding_size), kept

    @cached_property
    def model_gate(self) -> Gate:
        """The gate that holds where the gallery has none."""
        info, shipped = self.embedder.info, self._model.thresholds
        if info and info.gate:
            return info.gate
        return gate_for(self.embedder.embed, self.embedder.fingerprint, shipped.thresholds if shipped else ())

    def _gate(self, known: Snapshot) -> Gate:
        gate = known.model.gate or self.model_gate
        return gate.fitted_to(known.calibration.thresholds) if known.calibration else gate

    def _enroller(self) -> Enroller:
        gate = self._gate(self.gallery.snapshot(missing_ok=True))
        return Enroller(self.gallery, gate, partial(self.embed_usable, gate=gate))

    def _cutoffs(self, known: Snapshot) -> dict[str, Cutoff]:
        if self._threshold is None:
            return known.cutoffs(self._rate or IDENTIFY_RATE)
        return dict.fromkeys(known.rows or [known.model.fingerprint], Cutoff(self._threshold))

    def _subject(self, photo: Photo) -> tuple[Pyramid, Face]:
        pyramid = Pyramid(read_photo(photo))
        subject = self._detector.find_subject(pyramid)
        if subject is None:
            raise NoFace.in_photo(photo)
        return pyramid, subject

    def _judge(self, gate: Gate, pyramid: Pyramid, face: Face) -> tuple[np.ndarray, str | None]:
        """The face's embedding, and why it is unusable, if it is."""
        spec = self.embedder.spec
        crop = spec.align(pyramid, face.points)
        embedding = self._embed(crop)
        reason = gate.reason(crop if spec.is_standard else pyramid.align(face.points), embedding)
        if reason is None and self._liveness and not self._liveness.passes(pyramid.level(0), face):
            reason = NOT_LIVE
        return embedding, reason

    def _embed(self, crop: np.ndarray) -> np.ndarray:
        return normalise(self.embedder.embed_aligned(crop[None])[0])


def _lowest(cutoffs: dict[str, Cutoff]) -> Cutoff:
    warning = next((cutoff.warning for cutoff in cutoffs.values() if cutoff.warning), None)
    return Cutoff(min(cutoff.cosine for cutoff in cutoffs.values()), warning)

"""Counts how enrolled people and strangers are named, through the API that `tfkd recognize` uses.

usage: python pipelines/score_recognition.py spoilt --model M --people FOLDER_OF_PEOPLE [--calibration FACES]
       python pipelines/score_recognition.py galleries --model M --people FOLDER_OF_PEOPLE

spoilt: 60 people are enrolled from two good photos, and 100 more are offered from one spoilt photo. Then two more
photos of each of the 60, and one each of 300 strangers, are spoilt in the same way and identified. Photos are first
cropped to the head, so that no bystander is in them. With --calibration or --leave_out, a new gate is made.

galleries: 100, 1,000 and 5,000 people are enrolled from one photo. The 700 with most photos are the strangers, with up
to five each. Only a photo's most prominent face counts.
"""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from tfkd.cli import run_command
from tfkd.errors import TfkdError
from tfkd.runtime.matching.decisions import IDENTIFY_RATE
from tfkd.runtime.matching.gate import Gate, make_gate
from tfkd.runtime.photos import alignment, folders
from tfkd.runtime.photos.decoding import read_photo
from tfkd.runtime.photos.detector import Detector
from tfkd.runtime.photos.faces import FaceReader, NoFace
from tfkd.runtime.photos.parallel import map_photos
from tfkd.runtime.photos.spoiling import CONDITIONS, spoil
from tfkd.runtime.recognizer import Identification, Recognizer

GOOD, OFFERED, STRANGERS = 60, 100, 300
TURNS = {"clean": 0, "sideways": 1, "upside_down": 2}
HEAD = 192  # pixels, around a standard crop
GALLERIES, GALLERY_STRANGERS, STRANGER_PHOTOS = (100, 1000, 5000), 700, 5

FLAGS = flags.FlagValues()
flags.DEFINE_string("model", None, "A tfkd model file, a run folder, or sface.", required=True, flag_values=FLAGS)
flags.DEFINE_string("people", None, "Photos, in a folder per person.", required=True, flag_values=FLAGS)
flags.DEFINE_list("conditions", [*TURNS, *CONDITIONS], "spoilt: which to try.", flag_values=FLAGS)
flags.DEFINE_string("calibration", None, "spoilt: other people's faces, to make the gate from.", flag_values=FLAGS)
flags.DEFINE_list("leave_out", [], "spoilt: conditions that the new gate is not shown.", flag_values=FLAGS)
flags.DEFINE_bool("gate", True, "spoilt: --nogate decides by the threshold alone.", flag_values=FLAGS)


class NoGate(Gate):
    def reason(self, face: Any, embedding: Any) -> None:
        return None

    def best_match(self, probe: Any, known: Any, names: Any, threshold: float, scores: Any = None) -> int | None:
        scores = known @ probe
        return int(scores.argmax()) if scores.max() > threshold else None


def people_by_photos(folder: str) -> list[list[Path]]:
    """Those with most photos first; ties go by name."""
    return sorted(folders.people_in(folders.scan(folder)).values(), key=lambda own: -len(own))


def heads_in(photos: list[Path]) -> list[np.ndarray]:
    detector = Detector()

    def head(photo: Path) -> np.ndarray:
        pyramid = alignment.Pyramid(read_photo(photo))
        if not (face := detector.find_subject(pyramid)):
            raise NoFace.in_photo(photo)
        return pyramid.warp(alignment.similarity(face.points, alignment.TEMPLATE + (HEAD - alignment.SIZE) / 2), HEAD)

    blank = np.zeros((HEAD, HEAD, 3), np.uint8)
    return [found if isinstance(found, np.ndarray) else blank for found in map_photos(head, photos, "Cropping")]


def chosen_gate(options: Any) -> Gate:
    recognizer = Recognizer(options.model)
    if not options.gate:
        return NoGate.from_json(recognizer.model_gate.to_json())
    if not (options.calibration or options.leave_out):
        return recognizer.model_gate
    reader, info = FaceReader(), recognizer.embedder.info
    photos = [own[0] for own in people_by_photos(options.calibration)] if options.calibration else []
    faces = np.array([face for face in map_photos(reader.read, photos, "Reading") if isinstance(face, np.ndarray)])
    shown = [condition for condition in CONDITIONS if condition not in options.leave_out]
    return make_gate(recognizer.embedder.embed, faces, None, info.thresholds if info else (), shown)


def score_spoilt(options: Any, folder: Path) -> None:
    people, gate = people_by_photos(options.people)[: GOOD + OFFERED + STRANGERS], chosen_gate(options)
    if len(people) <= GOOD + OFFERED or len(people[GOOD - 1]) < 4:
        raise TfkdError(f"This needs over {GOOD + OFFERED} people, {GOOD} of them with four photos.")
    good = heads_in([photo for own in people[:GOOD] for photo in own[:2]])
    heads = heads_in([photo for own in people[:GOOD] for photo in own[2:4]] + [own[0] for own in people[GOOD:]])

    def opened(name: str) -> Recognizer:
        recognizer = Recognizer(options.model, folder / f"{name}.db")
        recognizer.model_gate = gate
        return recognizer

    opened("good").enroll_people({str(person): good[2 * person : 2 * person + 2] for person in range(GOOD)})
    print("| Condition | Offered photos enrolled | Strangers named | Enrolled people named right | Wrong |")
    print("|---|---|---|---|---|")
    for condition in options.conditions:
        rng = np.random.default_rng(0)
        photos = [
            np.rot90(head, TURNS[condition]).copy() if condition in TURNS else spoil(head, condition, rng)
            for head in heads
        ]
        own, offered, strangers = photos[: 2 * GOOD], photos[2 * GOOD :][:OFFERED], photos[2 * GOOD + OFFERED :]
        shutil.copy(folder / "good.db", folder / f"{condition}.db")
        recognizer = opened(condition)
        enrolments = recognizer.enroll_people({f"offered {person}": [photo] for person, photo in enumerate(offered)})
        enrolled = sum(enrolment.added for enrolment in enrolments)
        answers = [(str(place // 2), names) for place, names in enumerate(names_in(recognizer, own))]
        right, wrong = [name in names for name, names in answers], [bool(names - {name}) for name, names in answers]
        named = share(map(bool, names_in(recognizer, strangers)))
        print(f"| {condition} | {enrolled} | {named} | {share(right)} | {sum(wrong)} |", flush=True)


def score_galleries(options: Any, folder: Path) -> None:
    people, recognizer = people_by_photos(options.people), Recognizer(options.model)
    strangers, known = people[:GALLERY_STRANGERS], people[GALLERY_STRANGERS:][: max(GALLERIES)]

    def embedded(photos: list[Path]) -> dict[Path, np.ndarray]:
        results = zip(photos, map_photos(recognizer.embed, photos, "Embedding"), strict=True)
        return {photo: result for photo, result in results if isinstance(result, np.ndarray)}

    probes = embedded([photo for own in strangers for photo in own[:STRANGER_PHOTOS]])
    faces = embedded([photo for own in known for photo in own[:2]])
    print("| People | Threshold | Strangers above it | Strangers named | Second photos above it | Named right |")
    print("|---|---|---|---|---|---|")
    gallery, enrolled = Recognizer(options.model, folder / "people.db").gallery, 0
    for size in (size for size in GALLERIES if size <= len(known)):
        for person, own in enumerate(known[enrolled:size], enrolled):
            if own[0] in faces:
                gallery.add(str(person), faces[own[0]])
        enrolled, snapshot = size, gallery.snapshot()
        cutoffs, cosine = snapshot.cutoffs(IDENTIFY_RATE), recognizer.identify_cutoff(snapshot).cosine
        again = {str(person): faces[own[1]] for person, own in enumerate(known[:size]) if {*own[1:2]} & faces.keys()}
        trials: list[list[tuple[str | None, np.ndarray]]] = [
            [(None, face) for face in probes.values()],
            [*again.items()],
        ]
        cells = []
        for trial in trials:
            ungated = [name if score > cosine else None for _, face in trial for name, score in [snapshot.search(face)]]
            gated = [snapshot.identify(face, recognizer.model_gate, cutoffs)[0] for _, face in trial]
            for answers in (ungated, gated):
                pairs = zip(trial, answers, strict=True)
                cells.append(share(answer == name if name else bool(answer) for (name, _), answer in pairs))
        print(f"| {size:,} | {cosine:.3f} | {' | '.join(cells)} |", flush=True)


def names_in(recognizer: Recognizer, photos: list[np.ndarray]) -> list[set[str]]:
    return [
        {face.name for face in result.faces if face.name} if isinstance(result, Identification) else set()
        for result in map_photos(recognizer.identify, photos, "Identifying")
    ]


def share(hits: Iterable[bool]) -> str:
    trials = list(hits)
    return f"{sum(trials):,} of {len(trials):,} ({sum(trials) / max(len(trials), 1):.1%})"


def score(options: Any, arguments: list[str]) -> None:
    measures = {"spoilt": score_spoilt, "galleries": score_galleries}
    if len(arguments) != 1 or arguments[0] not in measures:
        raise TfkdError("Name what to measure: spoilt or galleries.")
    with tempfile.TemporaryDirectory() as folder:
        measures[arguments[0]](options, Path(folder))


if __name__ == "__main__":
    run_command(__doc__, FLAGS, score)

"""Puts people's photos into a gallery, and keeps out those that show someone else."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from statistics import NormalDist

import numpy as np

from tfkd.errors import TfkdError
from tfkd.runtime.matching.gallery import Gallery
from tfkd.runtime.matching.gate import Gate
from tfkd.runtime.matching.names import check_name, name_key
from tfkd.runtime.matching.snapshot import Snapshot
from tfkd.runtime.photos.decoding import Photo, UnusablePhoto, describe
from tfkd.runtime.photos.parallel import map_photos
from tfkd.runtime.results import Enrolment

MIX_UP_RATE = 0.01  # of strangers' photos that pass as the person's, and of people wrongly said to have another name
_SAMPLED_PEOPLE, _SAMPLED_FOLDERS, _SAMPLED_PHOTOS = 20, 12, 3
_FEWEST_PEOPLE = 4  # to tell how strangers score
_USUAL_STRANGERS = NormalDist(0.02, 0.13)  # towards the wide end of public models

People = Mapping[str, Sequence[Photo]]


class DisagreeingPhoto(UnusablePhoto):
    reason = "disagrees with the person's other photos"


class Enroller:
    """`embed` gives the unit-length embedding of a photo's subject, or raises `UnusablePhoto`."""

    def __init__(self, gallery: Gallery, gate: Gate, embed: Callable[[Photo], np.ndarray]) -> None:
        self._gallery, self._gate, self._embed = gallery, gate, embed
        self._strangers: NormalDist | None = None  # their scores, for a model that has no thresholds yet
        self._people: People = {}

    def enroll(self, name: str, photo: Photo) -> Enrolment:
        check_name(name)
        return self._store(name, [photo], [self._embed(photo)])

    def enroll_people(self, people: People) -> Generator[Enrolment, None, None]:
        for name in people:
            check_name(name)
        self._people = people
        self._refuse_folders_of_people()
        photos = [photo for own in people.values() for photo in own]
        with closing(map_photos(self._embed, photos, "Enrolling")) as results:
            for name, own in people.items():
                yield self._store(name, own, list(islice(results, len(own))))

    def _store(self, name: str, photos: Sequence[Photo], outcomes: Sequence[np.ndarray | UnusablePhoto]) -> Enrolment:
        refused = [outcome for outcome in outcomes if isinstance(outcome, UnusablePhoto)]
        usable = [(photo, face) for photo, face in zip(photos, outcomes, strict=True) if isinstance(face, np.ndarray)]
        if not usable:
            return Enrolment(name, 0, 0, refused)
        known = self._gallery.snapshot(missing_ok=True)
        faces, spelt = np.stack([face for _, face in usable]), known.spellings.get(name_key(name))
        kept, problem = self._agreeing(known, spelt, faces)
        left_out = [photo for (photo, _), keep in zip(usable, kept, strict=True) if not keep]
        refused += [DisagreeingPhoto(f"{describe(photo)} {problem.format(name=name)}") for photo in left_out]
        if not kept.any():
            return Enrolment(name, 0, 0, refused)
        added = self._gallery.add(name, faces[kept])
        resembles = [other for other in self._names_of(known, faces[kept]) if other != spelt]
        return Enrolment(spelt or name, added, int(kept.sum()) - added, refused, resembles)

    def _agreeing(self, known: Snapshot, name: str | None, faces: np.ndarray) -> tuple[np.ndarray, str]:
        """Which faces link up with the person's enrolled ones, or else with a majority; and what ails the rest."""
        enrolled = {
            maker: np.array(sound)
            for maker, rows in (known.rows.items() if name else ())
            if (sound := [face for face in rows.of(str(name)) if face.any() and not self._gate.reason(None, face)])
        }
        others = len(faces) - 1 + sum(map(len, enrolled.values()))
        if not others:
            return np.ones(1, bool), ""
        threshold = self._threshold(known, known.model.fingerprint, others) if len(faces) > 1 else 1
        groups = linked_groups(faces, threshold)
        if enrolled:
            links = [(faces @ own.T > self._threshold(known, maker, others)).any(1) for maker, own in enrolled.items()]
            return np.isin(groups, groups[np.any(links, axis=0)]), (
                "does not look like the person enrolled as {name!r}. Give another name, or remove that one first."
            )
        largest = groups == np.bincount(groups).argmax()
        if 2 * largest.sum() > len(faces):
            return largest, "does not look like the other photos of {name!r}. Check whom it shows."
        return np.zeros(len(faces), bool), (
            "is one of several faces given as {name!r}, and no one person is in most. Give each person their own name."
        )

    def _names_of(self, known: Snapshot, faces: np.ndarray) -> list[str]:
        names: set[str] = set()
        for maker, rows in known.rows.items():
            threshold = self._threshold(known, maker, known.size * len(faces))
            close = np.flatnonzero((faces @ rows.embeddings.T > threshold).any(axis=0))
            close = close[self._gate.matches(faces, rows.embeddings[close], threshold).any(axis=0)]
            names.update(rows.names[row] for row in close)
        return sorted(names)

    def _refuse_folders_of_people(self) -> None:
        """A person may have a subfolder per year. But if the faces change with the subfolder, these are people."""
        nested = ((name, folders) for name, own in self._people.items() if len(folders := _by_folder(own)) > 1)
        for name, folders in islice(nested, _SAMPLED_PEOPLE):
            if not all(name in folder.parts[:-1] or name == folder.name for folder in folders):
                continue
            faces, labels = self._sample(list(folders.values())[:_SAMPLED_FOLDERS])
            if len(set(labels)) < 2:
                continue
            known = self._gallery.snapshot(missing_ok=True)
            groups = linked_groups(faces, self._threshold(known, known.model.fingerprint, len(faces) - 1))
            if 2 * len(set(labels[groups == np.bincount(groups).argmax()])) <= len(set(labels)):
                first = next(iter(folders))
                holder = next(folder for folder in (first, *first.parents) if folder.name == name)
                raise TfkdError(
                    f"The subfolders of {holder} show different people, who would all be enrolled as {name!r}.\n"
                    f"Give the folder that directly holds a subfolder per person, such as {holder}."
                )

    def _sample(self, sets: Sequence[Sequence[Photo]]) -> tuple[np.ndarray, np.ndarray]:
        """A few faces from each set of photos, and the set that each came from."""
        chosen = [(label, photo) for label, photos in enumerate(sets) for photo in photos[:_SAMPLED_PHOTOS]]
        faces = list(map_photos(self._embed, [photo for _, photo in chosen], "Checking"))
        usable = [row for row, face in enumerate(faces) if isinstance(face, np.ndarray)]
        return np.array([faces[row] for row in usable]), np.array([chosen[row][0] for row in usable], int)

    def _threshold(self, known: Snapshot, maker: str, comparisons: int) -> float:
        with suppress(TfkdError):  # a model with no thresholds may enrol, and be calibrated on the faces afterwards
            return known.model.cutoff(known.models.get(maker, known.model), MIX_UP_RATE, comparisons).cosine
        self._strangers = self._strangers or self._measure_strangers(known)
        return min(self._strangers.inv_cdf(1 - MIX_UP_RATE / comparisons), 0.99)

    def _measure_strangers(self, known: Snapshot) -> NormalDist:
        count = _SAMPLED_PEOPLE * _SAMPLED_PHOTOS
        faces, labels = known.embeddings[:count], np.array(known.names[:count], object)
        if len(set(labels)) < _FEWEST_PEOPLE <= len(self._people):
            faces, labels = self._sample(list(islice(self._people.values(), _SAMPLED_PEOPLE)))
        if len(set(labels)) < _FEWEST_PEOPLE:
            return _USUAL_STRANGERS
        # Quartiles, since mix-ups are among these scores.
        low, middle, high = np.percentile((faces @ faces.T)[labels[:, None] != labels], [25, 50, 75]).tolist()
        return NormalDist(middle, max(high - low, 0.05) / (2 * NormalDist().inv_cdf(0.75)))


def linked_groups(faces: np.ndarray, threshold: float) -> np.ndarray:
    """A group for each face, shared by those that a chain of cosines above `threshold` joins."""
    groups = np.arange(len(faces))
    for row in range(1, len(faces)):
        joined = groups[:row][faces[:row] @ faces[row] > threshold]
        groups[np.isin(groups, joined)] = row
    return groups


def _by_folder(photos: Sequence[Photo]) -> dict[Path, list[Photo]]:
    folders: dict[Path, list[Photo]] = {}
    for photo in photos:
        if not isinstance(photo, bytes | np.ndarray):
            folders.setdefault(Path(photo).parent, []).append(photo)
    return folders

"""Times recognition: a cold start, a gallery search, and photo to name beside OpenCV's YuNet + SFace.

usage: python pipelines/benchmark_recognition.py --model student.tflite --sface SFACE.onnx --people FOLDER_OF_PEOPLE

Takes about half a minute. Every figure is a median, and rivals take turns on each photo.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from absl import flags

from tfkd.cli import run_command
from tfkd.runtime.inference import named
from tfkd.runtime.inference.embedder import normalise
from tfkd.runtime.matching.gallery import Gallery
from tfkd.runtime.photos import folders
from tfkd.runtime.photos.decoding import encode_jpeg, read_photo
from tfkd.runtime.photos.parallel import core_count
from tfkd.runtime.recognizer import Recognizer, people_in

PEOPLE = 40
SEARCHED = 100_000
FRAMES = {(640, 480): 20, (1920, 1080): 6, (4032, 3024): 2}  # and how many photos of each size

FLAGS = flags.FlagValues()
flags.DEFINE_string("model", None, "A tfkd model file.", required=True, flag_values=FLAGS)
flags.DEFINE_string("sface", None, "SFace's .onnx file, for OpenCV.", required=True, flag_values=FLAGS)
flags.DEFINE_string("people", None, "Photos, in a folder per person.", required=True, flag_values=FLAGS)


class OpenCvRecognizer:
    """OpenCV's own recipe: detect on the whole photo, align, embed, compare."""

    def __init__(self, sface: str, enrolled: Sequence[Path], threads: int) -> None:
        self._threads = threads
        self._detector = cv2.FaceDetectorYN.create(str(named.resolve("yunet")), "", (320, 320))
        self._embedder = cv2.FaceRecognizerSF.create(sface, "")
        self._known = np.array([face for photo in enrolled for face in self._embed(photo)])

    def identify(self, photo: Path) -> list[int]:
        return [int((self._known @ face).argmax()) for face in self._embed(photo)]

    def _embed(self, photo: Path) -> list[np.ndarray]:
        cv2.setNumThreads(self._threads)
        bgr: Any = cv2.imread(str(photo))
        self._detector.setInputSize((bgr.shape[1], bgr.shape[0]))
        _, faces = self._detector.detect(bgr)
        crops = [self._embedder.alignCrop(bgr, face) for face in ([] if faces is None else faces)]
        return [normalise(self._embedder.feature(crop)[0]) for crop in crops]


def median_ms(rivals: Mapping[str, Callable[[Any], object]], items: Sequence[Any]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for item in [items[0], *items]:
        for name, work in rivals.items():
            start = time.perf_counter()
            work(item)
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(own[1:]) for name, own in times.items()}


def framed(photo: Path, width: int, height: int, folder: Path) -> Path:
    """The photo, enlarged and continued to its right to fill a camera's frame."""
    enlarged = cv2.resize(read_photo(photo), (height, height), interpolation=cv2.INTER_CUBIC)
    path = folder / f"{width}-{photo.stem}.jpg"
    path.write_bytes(encode_jpeg(np.pad(enlarged, [(0, 0), (0, width - height), (0, 0)], "edge"), quality=90))
    return path


def time_search(path: Path, size: int) -> float:
    embeddings = normalise(np.random.default_rng(0).standard_normal((SEARCHED, size), np.float32))
    gallery = Gallery(path, "random", size)
    gallery.add("crowd", embeddings)
    return median_ms({"search": lambda face: gallery.snapshot().search(face)}, list(embeddings[:100]))["search"]


def benchmark(options: Any, _: list[str]) -> None:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    people = dict(list(people_in(folders.scan(options.people)).items())[:PEOPLE])
    enrolled, probes = [own[0] for own in people.values()], [own[-1] for own in people.values()]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        recognizer = Recognizer(options.model, folder / "people.db")
        recognizer.enroll_people({name: own[:1] for name, own in people.items()})

        command = [sys.executable, "-m", "tfkd.recognize", "identify", "--model", options.model, "--gallery"]
        command += [str(folder / "people.db"), str(probes[0])]
        cold = median_ms({"cold": partial(subprocess.run, check=True, capture_output=True)}, [command] * 5)["cold"]
        print(f"identify from a cold start: {cold:.0f} ms")
        size = len(recognizer.embed(probes[0]))
        print(f"Search of {SEARCHED:,} embeddings of {size}: {time_search(folder / 'crowd.db', size):.1f} ms")

        rivals: dict[str, Callable[[Path], object]] = {"tfkd": recognizer.identify}
        for threads in (1, core_count()):
            rivals[f"OpenCV on {threads}"] = OpenCvRecognizer(options.sface, enrolled, threads).identify
        sets = {"as given": probes}
        for (width, height), count in FRAMES.items():
            sets[f"{width}x{height}"] = [framed(photo, width, height, folder) for photo in probes[:count]]
        for label, photos in sets.items():
            times = median_ms(rivals, photos)
            figures = (f"{name} {ms:.1f} ms ({ms / times['tfkd']:.1f}x)" for name, ms in times.items())
            print(f"Photo to name, {label}:", ", ".join(figures))


if __name__ == "__main__":
    run_command(__doc__, FLAGS, benchmark)

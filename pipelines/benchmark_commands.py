"""Times every command, and the Python calls in the manual, on a few photos and on many.

usage: python pipelines/benchmark_commands.py --student RUN --source M --pixels P --people FOLDER_OF_PEOPLE

Commands are timed once each by the wall clock, from a new process and an empty cache.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from tfkd.__main__ import COMMANDS
from tfkd.cli import run_command
from tfkd.config import load_config
from tfkd.errors import TfkdError
from tfkd.evaluation.thresholds import calibrate
from tfkd.models.loading import load_graph
from tfkd.runtime.inference.embedder import load_embedder
from tfkd.runtime.metadata import read_info
from tfkd.runtime.photos import folders
from tfkd.runtime.photos.decoding import read_photo
from tfkd.runtime.preparation import prepare_folder
from tfkd.runtime.recognizer import Recognizer, people_in

Job = tuple[str, Callable[[], object]]
PHOTOS_EACH = 5

FLAGS = flags.FlagValues()
flags.DEFINE_string("student", None, "A run folder.", required=True, flag_values=FLAGS)
flags.DEFINE_string("source", None, "A model file to export and to prune.", required=True, flag_values=FLAGS)
flags.DEFINE_string("pixels", None, "How that file wants its pixels.", required=True, flag_values=FLAGS)
flags.DEFINE_string("people", None, "Training photos, in a folder per person.", required=True, flag_values=FLAGS)
flags.DEFINE_list("photos", "100,2000", "The size of each trial.", flag_values=FLAGS)


def tfkd(*arguments: object, status: int = 0) -> Callable[[], None]:
    def run() -> None:
        done = subprocess.run([sys.executable, "-m", "tfkd", *map(str, arguments)], capture_output=True, text=True)
        if done.returncode != status:
            raise TfkdError(f"tfkd {arguments[0]} ended with status {done.returncode}:\n{done.stderr}")

    return run


def copy_photos(source: str, count: int, target: Path) -> None:
    people = [(name, own) for name, own in people_in(folders.scan(source)).items() if len(own) >= PHOTOS_EACH]
    if len(people) * PHOTOS_EACH < count:
        raise TfkdError(f"{source} has too few people with {PHOTOS_EACH} photos for a trial of {count:,}.")
    for name, own in people[-count // PHOTOS_EACH :]:
        (target / name).mkdir(parents=True)
        for photo in own[:PHOTOS_EACH]:
            shutil.copy(photo, target / name)


def commands(options: Any, folder: Path) -> Iterator[Job]:
    photos, faces = folder / "photos", folder / "faces"
    first, second = folders.scan(photos).paths[:2]
    student, gallery = ("--model", options.student), ("--gallery", folder / "people.db")
    source = options.source, "--pixels", options.pixels
    recipe = "--config", "fast", "--dataset", faces, "--output", folder / "run", "--teacher", *source
    shortened = "budget_minutes=", "data.views=1", "training.steps=10", "quantization.mode=none"
    train = tfkd("train", *recipe, *(f"--set={change}" for change in shortened))
    yield from ((f"`{name} --help`", tfkd(name, "--help")) for name in COMMANDS)
    yield "`train` with a misspelt key", tfkd("train", "--config", "fast", "--set", "trainig.steps=1", status=1)
    yield "`prepare`", (prepare := tfkd("prepare", "--input", photos, "--output", faces))
    yield "`prepare` again", prepare
    yield "`train`: `fast`, 10 steps, 1 view, no QAT", train
    yield "`train` again", train
    yield "`export`", tfkd("export", "--model", *source, "--calibration", faces, "--output", folder / "int8.tflite")
    yield "`evaluate --people`, with a report", tfkd("evaluate", *student, "--people", faces, "--output", folder / "to")
    yield "`recognize enroll`", tfkd("recognize", "enroll", *student, *gallery, photos)
    yield "`recognize identify`, every photo", tfkd("recognize", "identify", *student, *gallery, photos)
    yield "`recognize identify`, one photo", tfkd("recognize", "identify", *student, *gallery, first)
    yield "`recognize verify`", tfkd("recognize", "verify", *student, first, second)
    yield "`recognize calibrate`", tfkd("recognize", "calibrate", *student, *gallery)
    yield "`recognize list`", tfkd("recognize", "list", *gallery)
    yield "`recognize remove`", tfkd("recognize", "remove", *gallery, "--name", first.parent.name)


def calls(options: Any, folder: Path) -> Iterator[Job]:
    first, second = folders.scan(folder / "photos").paths[:2]
    crops, embedder = folders.scan(folder / "faces"), load_embedder(options.student)
    faces = np.stack([read_photo(path) for path in crops.paths])
    recognizer = Recognizer(options.student, folder / "people.db")
    recognizer.identify(second)  # loads the models
    yield "`load_config`", partial(load_config, "fast")
    yield "`load_graph`", partial(load_graph, options.source, options.pixels)
    yield "`read_info`", partial(read_info, embedder.path)
    yield "`prepare_folder`", partial(prepare_folder, folder / "photos", folder / "faces-again")
    embeddings: list[np.ndarray] = []
    yield "`Embedder.embed`", lambda: embeddings.append(embedder.embed(faces))
    assert crops.labels is not None
    yield "`calibrate`", partial(calibrate, embeddings[0], crops.labels)
    yield "`Recognizer.enroll`, one photo", partial(recognizer.enroll, "newcomer", first)
    yield "`Recognizer.identify`, one photo", partial(recognizer.identify, second)
    yield "`Recognizer.verify`", partial(recognizer.verify, first, second)


def benchmark(options: Any, _: list[str]) -> None:
    seconds: dict[str, list[str]] = {}
    for count in map(int, options.photos):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            os.environ["TFKD_CACHE"] = str(folder / "cache")
            copy_photos(options.people, count, folder / "photos")
            for jobs in (commands, calls):
                for name, job in jobs(options, folder):
                    began = time.perf_counter()
                    job()
                    seconds.setdefault(name, []).append(f"{float(f'{time.perf_counter() - began:.2g}'):g}")
    header = ["Seconds for", *(f"{int(count):,} photos" for count in options.photos)]
    for row in (header, ["---"] * len(header), *([name, *times] for name, times in seconds.items())):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    run_command(__doc__, FLAGS, benchmark)

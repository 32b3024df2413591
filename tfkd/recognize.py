"""Enrols, identifies and verifies people in photos. Without --liveness, a printed photo passes.

usage: tfkd recognize enroll    [--model M] --gallery FILE (--name NAME PHOTO... | FOLDER_OF_PEOPLE)
       tfkd recognize identify  [--model M] --gallery FILE [--json | --csv] [--annotate DIR] PHOTO_OR_FOLDER...
       tfkd recognize verify    [--model M] [--gallery FILE] [--json] PHOTO PHOTO
       tfkd recognize calibrate [--model M] --gallery FILE [FOLDER_OF_PEOPLE | --reset]
       tfkd recognize embed     [--model M] --output FILE.npz [--name NAME] PHOTO_OR_FOLDER...
       tfkd recognize import    [--model M] --gallery FILE --made_by SOURCE NPZ_JSON_OR_CSV
       tfkd recognize list      --gallery FILE [--json]
       tfkd recognize remove    --gallery FILE --name NAME
"""

from collections.abc import Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Any

from absl import flags

from tfkd.cli import run_command
from tfkd.errors import TfkdError

FLAGS = flags.FlagValues()
_text = partial(flags.DEFINE_string, default=None, flag_values=FLAGS)
_number = partial(flags.DEFINE_float, default=None, flag_values=FLAGS)
_switch = partial(flags.DEFINE_bool, default=False, flag_values=FLAGS)
_text("model", help="A tfkd .tflite file, a run folder or another recogniser. Without it, sface.")
_text("gallery", help="The file of enrolled people. The first enrolment makes it.")
_text("name", help="The person to enrol, embed or remove.")
flags.DEFINE_multi_string("liveness", None, "A MiniFASNet .onnx file or its export. Repeatable.", flag_values=FLAGS)
_switch("json", help="Print one JSON object.")
_switch("csv", help="identify: print a row per face.")
_text("annotate", help="identify: a folder for copies of the photos with boxes and names.")
_number("false_accept_rate", help="Of strangers for identify (0.01), or of pairs for verify (1e-4).")
_number("threshold", help="The cosine that a match must exceed, in place of a false-accept rate.")
_switch("reset", help="calibrate: go back to the model's own thresholds and gate.")
_text("output", help="embed: the .npz file to write.")
_text("made_by", help="import: the model that made the embeddings.")
_text("pixels", help="How a model from elsewhere wants its pixels, such as rgb:-1,1. A folder of people measures it.")
_text("embedding_output", help="Which of a model's outputs is the embedding, where several could be.")
_text("detector", default="yunet", help="`yunet`, or a YuNet .onnx or .tflite file.")

_MODEL_FLAGS = ("model", "pixels", "embedding_output", "detector")
_DECISION_FLAGS = ("json", "false_accept_rate", "threshold", "liveness")
_ACTIONS = {  # the function in `tfkd.recognition`, the flags that it needs, and the others that it takes
    "enroll": ("people:enroll", ("gallery",), ("name", "liveness")),
    "identify": ("deciding:identify", ("gallery",), (*_DECISION_FLAGS, "csv", "annotate")),
    "verify": ("deciding:verify", (), (*_DECISION_FLAGS, "gallery")),
    "calibrate": ("calibrating:calibrate_gallery", ("gallery",), ("reset",)),
    "embed": ("moving:embed", ("output",), ("name", "liveness")),
    "import": ("moving:import_embeddings", ("gallery", "made_by"), ()),
    "list": ("people:list_people", ("gallery",), ("json",)),
    "remove": ("people:remove", ("gallery", "name"), ()),
}


def _recognize(options: Any, positional: list[str]) -> None:
    name, *arguments = positional or [""]
    if name not in _ACTIONS:
        raise TfkdError(f"Start with one of {', '.join(_ACTIONS)}. See --help.")
    action, needed, optional = _ACTIONS[name]
    for flag in options:
        given, value = options[flag].present, options[flag].value
        if flag in needed and not value:
            raise TfkdError(f"{name} needs --{flag}. See --help.")
        if given and flag not in (*needed, *optional, *_MODEL_FLAGS):
            raise TfkdError(f"{name} does not take --{flag}. See --help.")
        if given > 1 and flag != "liveness":
            raise TfkdError(f"--{flag} is given more than once. Run the command once for each.")
    if options.model == "":
        raise TfkdError("--model is empty. Give a model, or leave the flag out to use sface.")
    resolve_name(f"tfkd.recognition.{action}")(options, arguments)  # imported late, so that --help is instant


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(__doc__, FLAGS, _recognize, arguments)


if __name__ == "__main__":
    main()

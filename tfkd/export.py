"""Turns a model into a tfkd INT8 file, with no training.

usage: python -m tfkd.export --model M [--pixels P] --calibration FOLDER --output FILE.tflite
       python -m tfkd.export --model yunet --output detector.tflite

A calibration folder with a subfolder per person also gives the file its thresholds; choose people whom the model was
not trained on. The second form writes the face detector, as float, for Android.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from tfkd.cli import run_command
from tfkd.errors import TfkdError

DETECTOR = "yunet"

FLAGS = flags.FlagValues()
flags.DEFINE_string("model", None, "A .onnx, .tflite or Keras file, a run folder, sface or yunet.", flag_values=FLAGS)
flags.DEFINE_string("pixels", None, "How a file from elsewhere wants its pixels, such as rgb:-1,1.", flag_values=FLAGS)
flags.DEFINE_string("calibration", None, "A folder of a few hundred face photos, or more.", flag_values=FLAGS)
flags.DEFINE_string("output", None, "The .tflite file to write.", flag_values=FLAGS)
flags.DEFINE_string("detector", DETECTOR, "`yunet`, or a YuNet file, for unaligned photos.", flag_values=FLAGS)


def _export(options: Any, positional: list[str]) -> None:
    if positional or not (options.model and options.output):
        raise TfkdError("Give --model M --calibration FOLDER --output FILE.tflite.")
    output, model = Path(options.output).expanduser(), Path(options.model).expanduser()
    if output.suffix.lower() != ".tflite" or output.is_dir():
        raise TfkdError(f"--output must name a .tflite file, not {output}.")
    sources = (model, model / "student.tflite")
    if output.exists() and any(source.exists() and output.samefile(source) for source in sources):
        raise TfkdError(f"{output} belongs to the model that is being exported. Give --output another name.")
    if options.model == DETECTOR:
        from tfkd.mobile.conversion import export_detector

        export_detector(output)
        print(f"Wrote the face detector to {output}.")
    elif not options.calibration:
        raise TfkdError("Give --calibration, a folder of a few hundred face photos, from which INT8 takes its ranges.")
    else:
        _export_recogniser(options, output)


def _export_recogniser(options: Any, output: Path) -> None:
    from tfkd.mobile.conversion import convert, read_calibration_faces
    from tfkd.models.families import family_of
    from tfkd.models.loading import load_graph

    graph = load_graph(options.model, options.pixels)
    calibration = read_calibration_faces(Path(options.calibration).expanduser(), options.detector)
    result = convert(graph, calibration, output, source=Path(options.model).absolute().name)
    print(f"Wrote {output}: {result.size / 1e6:.2f} MB, calibrated on {len(calibration.faces):,} faces.")
    if family_of(options.model):
        print(f"{options.model} is an architecture with random weights: the file can be timed, but recognises nobody.")
    for reason, count in calibration.skipped.most_common():
        print(f"Skipped {count:,}: {reason}")
    print(f"Mean cosine to the float model: {result.cosine:.4f}")
    for threshold in result.info.thresholds:
        accepted = (
            "" if threshold.true_accept_rate is None else f", accepts {threshold.true_accept_rate:.1%} of matches"
        )
        print(f"False accepts 1 in {1 / threshold.false_accept_rate:,.0f}: cosine {threshold.cosine:.3f}{accepted}")
    if not result.info.thresholds:
        print("The file has no thresholds. For those, calibrate on a folder with a subfolder for each of many people.")


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(__doc__, FLAGS, _export, arguments)


if __name__ == "__main__":
    main()

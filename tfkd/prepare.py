"""Detects and aligns the face in each photo of a folder, on all cores.

usage: python -m tfkd.prepare --input PHOTOS --output DIR

The crops keep the photos' subfolders. The same command again does only what is new or unfinished.
"""

from collections.abc import Sequence
from typing import Any

from absl import flags

from tfkd.cli import run_command
from tfkd.errors import TfkdError

FLAGS = flags.FlagValues()
flags.DEFINE_string("input", None, "The folder of photos.", flag_values=FLAGS)
flags.DEFINE_string("output", None, "The folder for the 112x112 crops.", flag_values=FLAGS)
flags.DEFINE_string("detector", "yunet", "`yunet`, or a YuNet .onnx or .tflite file.", flag_values=FLAGS)
flags.DEFINE_bool("prune", False, "Delete the crops of photos that are gone.", flag_values=FLAGS)
flags.DEFINE_bool("list_skipped", False, "Name each photo that gave no crop.", flag_values=FLAGS)


def _prepare(options: Any, positional: list[str]) -> None:
    if positional or not (options.input and options.output):
        raise TfkdError("Give the two folders as --input PHOTOS --output DIR.")
    from tfkd.runtime.preparation import prepare_folder

    counts = prepare_folder(options.input, options.output, options.detector, prune=options.prune, processes=True)
    print(f"{counts.written + counts.kept:,} faces in {options.output} ({counts.kept:,} were there already).")
    for reason, count in counts.skipped.most_common():
        print(f"Skipped {count:,}: {reason}")
    if counts.orphans:
        print(f"{counts.orphans:,} more crops are of photos that were moved or deleted. --prune deletes them.")
    if options.list_skipped:
        for photo, reason in counts.problems.items():
            print(f"{reason}: {str(photo)!r}")
    if not counts.written + counts.kept:
        raise TfkdError(f"No photo in {options.input} gave a face. Add --list_skipped to see each one's reason.")


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(__doc__, FLAGS, _prepare, arguments)


if __name__ == "__main__":
    main()

"""Distils a face recogniser into an INT8 TFLite student. The same command resumes a run that was stopped.

python -m tfkd.train --teacher M --dataset PATH [--speedup X | --latency_ms T] [--output DIR]
python -m tfkd.train --config FILE_OR_PRESET [--output DIR] [--set key=value]...
                     [--teacher M] [--student M] [--pixels P] [--embedding_output NAME]
                     [--dataset PATH] [--temp T] [--w_spkd W] [--plugin MODULE]...

Without --config, the run in --output goes on with its own config and the changes given, such as more minutes.
A new run takes the preset `fast`.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from tfkd.cli import run_command
from tfkd.errors import TfkdError

FLAGS = flags.FlagValues()
flags.DEFINE_string("config", None, "A YAML file, or a preset such as quickstart or fast.", flag_values=FLAGS)
flags.DEFINE_string("output", None, "The run folder. By default, one under runs/ for this command.", flag_values=FLAGS)
flags.DEFINE_multi_string("set", [], "Changes one key, as in training.steps=100. Repeatable.", flag_values=FLAGS)
flags.DEFINE_multi_string("plugin", [], "A .py file or module with your own terms or architectures.", flag_values=FLAGS)

_ABOUT_THE_FILES = {
    "pixels": "How --teacher and --student want pixels, as in rgb:-1,1. Labelled faces measure or check it.",
    "embedding_output": "Which of their outputs is the embedding, where several could be.",
}
for _name, _help in _ABOUT_THE_FILES.items():
    flags.DEFINE_string(_name, None, _help, flag_values=FLAGS)

_SHORTHANDS = {
    "teacher": ("teacher.model", "A model file, a run folder, an architecture or sface."),
    "student": ("student.model", "Likewise; the config says whether it is pruned."),
    "dataset": ("data.path", "A folder per person, a folder of faces, or a RecordIO set."),
    "speedup": ("student.cut.speedup", "How many times faster than its source the student must be."),
    "latency_ms": ("student.cut.latency_ms", "Or its time for one face, on one thread."),
    "detector": ("data.detector", "Aligns photos that are not 112x112: yunet or a file."),
    "temp": ("distill.temperature", "The temperature of KL terms."),
    "w_spkd": ("distill.terms.spkd.weight", "The weight of the similarity term."),
}
for _name, (_key, _help) in _SHORTHANDS.items():
    flags.DEFINE_string(_name, None, f"{_help} Sets {_key}.", flag_values=FLAGS)


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(__doc__, FLAGS, _train, arguments)


def _train(options: Any, positional: list[str]) -> None:
    from tfkd.config.reading import load_config, parse_change, preset_names
    from tfkd.plugins import load_plugin

    if positional:
        raise TfkdError(f"{positional[0]} follows no flag. Give each change its own --set, and see --help.")
    source = options.config
    if not source and options.output and (own := Path(options.output, "config.yaml").expanduser()).is_file():
        source = own
    if not (source or options.teacher):
        raise TfkdError(
            f"Give --teacher and --dataset, or --config: a YAML file, or one of {', '.join(preset_names())}."
        )
    if options.speedup and options.latency_ms:
        raise TfkdError("Give --speedup or --latency_ms, not both.")
    source = source or "fast"
    changes = {key: options[name].value for name, (key, _) in _SHORTHANDS.items() if options[name].value is not None}
    networks = [name for name in ("teacher", "student") if options[name].value] or ["teacher"]
    stated = {key: options[key].value for key in _ABOUT_THE_FILES if options[key].value}
    changes |= {f"{network}.{key}": value for network in networks for key, value in stated.items()}
    changes |= dict(map(parse_change, options.set))
    for plugin in options.plugin:
        load_plugin(plugin)
    config = load_config(source, changes)
    output = Path(options.output).expanduser() if options.output else _default_output(source, changes)

    from tfkd.evaluation.report.summary import print_summary
    from tfkd.training import run
    from tfkd.training.devices import share_batches_among_cores
    from tfkd.training.workers import Workers

    share_batches_among_cores(config)
    report = run(config, output)
    if Workers().is_chief:
        print_summary(report)
        print(f"\nThe INT8 student is {output / 'student.tflite'}, and its report {output / 'report.html'}.")


def _default_output(config: str, changes: dict[str, Any]) -> Path:
    """Each command has a folder of its own, so that it resumes itself and no other."""
    suffix = "-" + hashlib.sha256(ascii(sorted(changes.items())).encode()).hexdigest()[:8] if changes else ""
    return Path("runs") / f"{Path(config).stem}{suffix}"


if __name__ == "__main__":
    main()

"""What every command shares: flag parsing, help, and errors without a traceback."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from tfkd.errors import TfkdError

INTERRUPTED = 130
_EVALUATE_PACKAGES = {"jinja2", "matplotlib", "rich", "scipy"}


def run_command(
    usage: str | None,
    flag_values: flags.FlagValues,
    command: Callable[[Any, list[str]], None],
    arguments: Sequence[str] | None = None,
) -> None:
    """Calls `command(flags, positional arguments)`. A user's mistake exits with its message and status 1."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if {"--help", "-h"} & set(arguments):
        print(usage, "Flags:", _describe(flag_values), sep="\n")
        return
    try:
        flag_values.unparse_flags()
        command(flag_values, flag_values(["tfkd", *arguments])[1:])
    except flags.Error as error:
        sys.exit(f"error: {error}\nSee --help.")
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (TfkdError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {_what_to_install(error, command)}")
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept; run the same command to go on.", file=sys.stderr)
        sys.exit(INTERRUPTED)


def _what_to_install(error: ModuleNotFoundError, command: Callable[..., None]) -> str:
    package = (error.name or "").partition(".")[0]
    name = Path(inspect.getfile(command)).stem
    if package == "tfkd" or name not in ("evaluate", "train", "export", "compare"):
        return f"{error}. Install tfkd again, with its dependencies."
    extra = "evaluate" if name == "evaluate" and package in _EVALUATE_PACKAGES else "train"
    return f'tfkd {name} needs {package}, which is not installed. Run: pip install "tfkd[{extra}]"'


def _describe(flag_values: flags.FlagValues) -> str:
    lines = []
    for name in flag_values:
        flag = flag_values[name]
        default = f" Default: {flag.default}." if flag.default else ""
        meaning = flag.help.partition(";\n")[0]  # absl appends its own words to a repeatable flag's
        lines.append(flags.text_wrap(f"--{name:<14} {meaning}{default}", 110, " " * 19, "  "))
    return "\n".join(lines)

"""Starts one `tfkd train` on each of several machines, and stops them all when one fails.

usage: python pipelines/launch_cluster.py --workers HOST:PORT,HOST:PORT... [--python PATH] -- TRAIN_FLAGS...

Workers other than localhost are reached by ssh. Each needs tfkd, and this working folder, the data and --output at the
same paths. The same command resumes, on these machines or on others.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from tfkd.cli import run_command
from tfkd.errors import TfkdError

THIS_MACHINE = ("localhost", "127.0.0.1")
PASSED_ON = ("TFKD_CACHE", "TFKD_MODELS")
POLL_SECONDS = 0.2

FLAGS = flags.FlagValues()
flags.DEFINE_list("workers", None, "Their addresses; the first writes the results.", required=True, flag_values=FLAGS)
flags.DEFINE_string("python", sys.executable, "The workers' Python.", flag_values=FLAGS)


def worker_commands(addresses: Sequence[str], python: str, train_flags: Sequence[str]) -> list[list[str]]:
    for address in addresses:
        if not re.fullmatch(r"\w[\w.-]*:\d{1,5}", address):
            raise TfkdError(f"--workers: {address!r} is not HOST:PORT.")
    if len(set(addresses)) < max(len(addresses), 2):
        raise TfkdError("--workers needs two or more different addresses. On one machine, tfkd train uses every GPU.")
    hosts = [address.partition(":")[0] for address in addresses]
    if len({host in THIS_MACHINE for host in hosts}) > 1:
        raise TfkdError("--workers: other machines cannot reach this one as localhost. Give its name on the network.")
    commands = []
    for index, host in enumerate(hosts):
        cluster = json.dumps({"cluster": {"worker": list(addresses)}, "task": {"type": "worker", "index": index}})
        settings = [f"{name}={os.environ[name]}" for name in PASSED_ON if name in os.environ]
        command = ["env", f"TF_CONFIG={cluster}", *settings, python, "-m", "tfkd.train", *train_flags]
        if host not in THIS_MACHINE:
            # With a terminal, the worker ends when its connection does.
            command = ["ssh", "-tt", host, f"cd {shlex.quote(str(Path.cwd()))} && exec {shlex.join(command)}"]
        commands.append(command)
    return commands


def launch(options: Any, train_flags: list[str]) -> None:
    commands = worker_commands(options.workers, options.python, train_flags)
    workers: list[subprocess.Popen[bytes]] = []
    try:
        for command in commands:
            workers.append(subprocess.Popen(command, stdin=subprocess.DEVNULL))
        while None in (statuses := [worker.poll() for worker in workers]) and not any(statuses):
            time.sleep(POLL_SECONDS)
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
    for address, status in zip(options.workers, statuses, strict=True):
        if status:
            raise TfkdError(f"The worker {address} failed, so all were stopped. The same command resumes the run.")


if __name__ == "__main__":
    run_command(__doc__, FLAGS, launch)

"""Stops a run early whose student was pruned too far to be of use."""

from collections.abc import Mapping

from tfkd.config.specs import Cut
from tfkd.errors import TfkdError
from tfkd.training.fitting.checkpoints import Position

TELLING_PROGRESS = 0.1  # by then, a student has made up most of what it ever will
LEAST_SHARE = 0.5  # of the source's true accepts, at the loosest false-accept rate
SECONDS_WORTH_SAVING = 300


def stop_if_hopeless(cut: Cut, position: Position, student: Mapping[str, float], source: Mapping[str, float]) -> None:
    """Both are rates on the same held-out people."""
    seconds_left = position.seconds * (1 - position.progress) / max(position.progress, TELLING_PROGRESS)
    rate = max((name for name in source if name.startswith("TAR")), key=source.__getitem__, default=None)
    if rate is None or position.progress < TELLING_PROGRESS or seconds_left < SECONDS_WORTH_SAVING:
        return
    if student[rate] < LEAST_SHARE * source[rate]:
        raise TfkdError(
            f"Pruning to {cut} will not give a usable student in this time. After "
            f"{position.progress:.0%} of training, its {rate} on held-out people is {student[rate]:.0%}, and its "
            f"source's {source[rate]:.0%}.\n"
            "Ask for less speed, start from a smaller network, or give it more minutes."
        )

"""The stages of a run. `run(config, output)` goes through them all."""

from tfkd.training.pipeline import run

__all__ = ["run"]

"""A processor's price for each kind of work: measured once here, shipped for Arm, or a user's own."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from scipy.optimize import nnls

from tfkd.errors import TfkdError
from tfkd.files import cache_folder, write_atomically
from tfkd.mobile.costs.probes import probe_files
from tfkd.mobile.costs.work import count_work
from tfkd.mobile.running import runner
from tfkd.processor import processor_name

SHIPPED = ("cortex-a53", "cortex-a76")  # without and with the INT8 dot product
LARGEST_BYTES = 100_000
ROUNDS = 25


class CostTable(BaseModel):
    format_version: Literal[1] = 1
    processor: str
    unit: Literal["nanoseconds", "instructions"]
    prices: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field(min_length=1)

    def cost(self, work: Mapping[str, int]) -> float:
        """An operator that has no price counts as a sum."""
        return sum(
            amount * self.prices.get(name, self.prices.get(f"{name.split()[0]} ADD value", 0))
            for name, amount in work.items()
        )

    @classmethod
    def fitted(
        cls,
        processor: str,
        unit: Literal["nanoseconds", "instructions"],
        probes: Sequence[bytes],
        costs: Sequence[float],
    ) -> "CostTable":
        """The prices, none negative, with the least relative error."""
        counts = [count_work(probe) for probe in probes]
        names = sorted({name for count in counts for name, amount in count.items() if amount})
        shares = np.array([[count[name] for name in names] for count in counts]) / np.array(costs)[:, None]
        sizes = np.linalg.norm(shares, axis=0)
        prices = nnls(shares / sizes, np.ones(len(costs)))[0] / sizes
        return cls(
            processor=processor, unit=unit, prices={n: float(f"{p:.3g}") for n, p in zip(names, prices, strict=True)}
        )


def fastest_nanoseconds(runs: Sequence[Callable[[], object]], rounds: int = ROUNDS) -> list[float]:
    """Other programs only ever add time, so each run's best of many turns is much the same on a busy machine."""
    best = [np.inf] * len(runs)
    for _ in range(rounds):
        for place, run in enumerate(runs):
            for _ in range(3):  # the first brings its weights back into the cache
                start = time.thread_time_ns()
                run()
                best[place] = min(best[place], time.thread_time_ns() - start)
    return best


def measure_table() -> CostTable:
    probes = list(probe_files())
    return CostTable.fitted(processor_name(), "nanoseconds", probes, fastest_nanoseconds(list(map(runner, probes))))


def kept_for_this_processor(key: str, measure: Callable[[], str]) -> str:
    """What `measure` gave the first time, so that the same command prunes the same way."""
    known_by = f"{processor_name()} {version('ai-edge-litert')} {version('tfkd')} {key}"
    path = cache_folder("costs") / f"{hashlib.sha256(known_by.encode()).hexdigest()}.json"
    if not path.exists():
        write_atomically(path, measure().encode())
    return path.read_text(encoding="utf-8")


def cost_table(processor: str | None = None) -> CostTable:
    """That of this machine, of a processor in `SHIPPED`, or in a file."""
    if processor is None:
        return CostTable.model_validate_json(
            kept_for_this_processor("table", lambda: measure_table().model_dump_json())
        )
    source = files(__package__) / f"{processor}.json" if processor in SHIPPED else Path(processor).expanduser()
    if not source.is_file():
        raise TfkdError(f"There is no table of costs {processor}. Give {', '.join(SHIPPED)} or a table's file.")
    with source.open("rb") as file:
        try:
            return CostTable.model_validate_json(file.read(LARGEST_BYTES))
        except ValidationError as error:
            raise TfkdError(f"{processor} is not a table of costs. Make one with pipelines.measure_costs.") from error

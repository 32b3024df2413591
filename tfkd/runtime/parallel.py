"""Work on many photos at once. Threads suffice: decoding, warping and both model runtimes release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

from tfkd.runtime.photos import UnusablePhoto

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_photos(
    work: Callable[[Item], Result], items: Sequence[Item], description: str
) -> Generator[Result | UnusablePhoto, None, None]:
    """Results in order, on all cores, with a progress bar on a terminal. An unusable photo gives its error."""

    def attempt(item: Item) -> Result | UnusablePhoto:
        try:
            return work(item)
        except UnusablePhoto as problem:
            problem.__cause__ = problem.__context__ = None  # their frames hold the photo's pixels
            return problem.with_traceback(None)

    def in_order(pool: ThreadPoolExecutor) -> Iterator[Result | UnusablePhoto]:
        pending: deque[Future[Result | UnusablePhoto]] = deque()
        for item in items:
            pending.append(pool.submit(attempt, item))
            if len(pending) > 8 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    workers = core_count()
    pool = ThreadPoolExecutor(workers)
    try:
        yield from tqdm(in_order(pool), description, len(items), leave=False, disable=None, unit="photo", delay=0.5)
    finally:
        pool.shutdown(cancel_futures=True)

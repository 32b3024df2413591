"""Listed pairs, and their scores."""

from dataclasses import dataclass

import numpy as np

from tfkd.evaluation.metrics import PairScores, Tally

_ROWS = 256


@dataclass(frozen=True)
class Pairs:
    """Row numbers of the two sides' embeddings, and whether they show one person."""

    first: np.ndarray
    second: np.ndarray
    same: np.ndarray

    def __len__(self) -> int:
        return len(self.same)

    def cosines(self, enrolled: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """From unit-length embeddings.

        Benchmarks pair a few rows with a great many, so one matrix product per block of rows beats fetching two
        vectors for each pair, though most of its products go unused.
        """
        used_rows, rows = _renumber(self.first, len(enrolled))
        blocks = (rows // _ROWS).astype(np.uint16)  # NumPy sorts these by radix
        order = np.argsort(blocks, kind="stable")
        cosines = np.empty(len(self), np.float32)
        for block, members in enumerate(np.split(order, np.bincount(blocks).cumsum()[:-1])):
            used_columns, columns = _renumber(self.second[members], len(queries))
            products = enrolled[used_rows[block * _ROWS : (block + 1) * _ROWS]] @ queries[used_columns].T
            cosines[members] = products[rows[members] % _ROWS, columns]
        return np.clip(cosines, -1, 1, out=cosines)

    def scores(self, cosines: np.ndarray, people: np.ndarray | None = None) -> PairScores:
        """`people` numbers each row's person. Without it, pairs that share their first row count as one person's."""
        owners = self.first[self.same]
        return PairScores(
            cosines[self.same], Tally.of(cosines[~self.same]), owners if people is None else people[owners]
        )


def _renumber(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """What `np.unique` gives with `return_inverse`, without its sort."""
    used = np.zeros(count, bool)
    used[rows] = True
    return np.flatnonzero(used), (used.cumsum(dtype=np.int32) - 1)[rows]

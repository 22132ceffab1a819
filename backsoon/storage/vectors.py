"""The notes' vectors in memory, for an exact search by cosine. Importing this module imports numpy.

It is a copy of what the database holds. One thread uses it at a time.
"""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

# Rows are kept in blocks, so that growing never copies them or doubles the memory.
BLOCK = 4096


@dataclass(frozen=True, slots=True)
class Entry:
    id: int
    vector: bytes
    sources: frozenset[str]


@dataclass(frozen=True, slots=True)
class Hit:
    id: int
    sources: frozenset[str]
    cosine: float
    crowding: float  # its mean cosine with the places on the shortlist, empty ones included


@dataclass(frozen=True, slots=True)
class Matches:
    """One query's cosines, kept so that the shortlist can be drawn again as notes turn out to be barred or gone."""

    blocks: list[NDArray[np.float32]]
    cosines: NDArray[np.float32]
    rows: list[int]  # nearest first
    ids: list[int]
    sources: list[frozenset[str]]

    def shortlist(self, count: int, barred: Set[str] = frozenset(), gone: Set[int] = frozenset()) -> list[Hit]:
        """The nearest notes among those that draw on no barred source."""
        left = (row for row in self.rows if self.sources[row].isdisjoint(barred) and self.ids[row] not in gone)
        rows = list(islice(left, count))
        if not rows:
            return []
        vectors = np.stack([self.blocks[row // BLOCK][row % BLOCK] for row in rows])
        crowding = np.einsum("ij,j->i", vectors, vectors.sum(axis=0) / count).tolist()
        return [
            Hit(self.ids[row], self.sources[row], float(self.cosines[row]), crowd)
            for row, crowd in zip(rows, crowding, strict=True)
        ]


class VectorIndex:
    def __init__(self) -> None:
        self._blocks: list[NDArray[np.float32]] = []
        self._ids: list[int] = []
        self._sources: list[frozenset[str]] = []
        self._rows: dict[int, int] = {}
        self._free: list[int] = []
        self._shared: dict[frozenset[str], frozenset[str]] = {}  # most notes have the same few sets of sources

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            vector = np.frombuffer(entry.vector, "<f4")
            if entry.id not in self._rows:
                self._rows[entry.id] = self._free.pop() if self._free else self._new_row(len(vector))
            row = self._rows[entry.id]
            self._blocks[row // BLOCK][row % BLOCK] = vector
            self._ids[row] = entry.id
            self._sources[row] = self._shared.setdefault(entry.sources, entry.sources)

    def remove(self, ids: Iterable[int]) -> None:
        for id in ids:
            if (row := self._rows.pop(id, None)) is not None:
                self._blocks[row // BLOCK][row % BLOCK] = 0  # a cosine of 0 is under every floor
                self._free.append(row)

    def search(self, vector: bytes, floor: float) -> Matches:
        """Every note whose cosine reaches `floor`, which must be above 0, nearest first."""
        query = np.frombuffer(vector, "<f4")
        # einsum stays on this thread, where BLAS would start its own and spin them against the event loop.
        parts = [np.einsum("ij,j->i", block, query) for block in self._blocks]
        cosines = np.concatenate(parts) if parts else np.zeros(0, np.float32)
        near = np.flatnonzero(cosines >= floor)
        rows = near[np.argsort(-cosines[near])].tolist()
        return Matches(self._blocks, cosines, rows, self._ids.copy(), self._sources.copy())

    def _new_row(self, width: int) -> int:
        if len(self._ids) % BLOCK == 0:
            self._blocks.append(np.zeros((BLOCK, width), np.float32))
        self._ids.append(0)
        self._sources.append(frozenset())
        return len(self._ids) - 1

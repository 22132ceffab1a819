"""Finds notes by meaning. The database holds the truth; each worker keeps a copy of the vectors to search.

Every search first reads the notes that are newer than the copy. A note that another worker deleted is found to be
gone when it reaches a shortlist, and leaves the copy then.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Sequence, Set
from concurrent.futures import ThreadPoolExecutor

import structlog

from backsoon.adapters.embeddings import Embedder
from backsoon.bot.settings.memory import MemorySettings
from backsoon.policies.recall import Blend, Candidate, Note, rank
from backsoon.policies.types import DAY
from backsoon.storage import notes
from backsoon.storage.database import Database
from backsoon.storage.memory_tables import Note as Row
from backsoon.storage.vectors import Entry, VectorIndex

log = structlog.get_logger()

# Given some sources, answers with those that may reach the destination.
Readable = Callable[[Collection[str]], Awaitable[Set[str]]]
PAGE = 500
QUERY_CHARS = 1000  # about as much as a small model reads


class Notebook:
    def __init__(self, db: Database, embedder: Embedder, settings: MemorySettings) -> None:
        self.db, self.embedder, self.settings = db, embedder, settings
        self.newest = 0  # the id up to which the copy is complete
        self._moves: float | None = None
        self._index = VectorIndex()
        self._thread = ThreadPoolExecutor(1, "vectors")
        self._catching_up = asyncio.Lock()
        self._blend = Blend(
            settings.recall_similarity_weight,
            settings.recall_recency_weight,
            settings.recall_importance_weight,
            settings.recall_half_life_days * DAY,
        )

    async def open(self) -> None:
        """Loads the model and the vectors, so that the first question waits for neither."""
        await self.vector_of("")

    def close(self) -> None:
        self.embedder.close()
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def recall(self, query: str, readable: Readable, least: float) -> list[Note]:
        """The best of the notes whose cosine reaches `least`."""
        vector = await self.vector_of(query[:QUERY_CHARS])
        shortlist = await self.nearest(vector, least, self.settings.recall_shortlist, readable)
        return [each.note for each in rank(shortlist, time.time(), self._blend)[: self.settings.recall_notes]]

    async def vector_of(self, text: str) -> bytes:
        """Brings the copy up to date meanwhile."""
        (vector,), _ = await asyncio.gather(self.embedder.embed([text]), self.catch_up())
        return vector

    async def nearest(self, vector: bytes, floor: float, count: int, readable: Readable) -> list[Candidate]:
        """Sources are looked up only as their notes reach the shortlist, and barred notes take no place on it."""
        run = asyncio.get_running_loop().run_in_executor
        matches = await run(self._thread, self._index.search, vector, floor)
        allowed: set[str] = set()
        barred: set[str] = set()
        gone: set[int] = set()
        while hits := await run(self._thread, matches.shortlist, count, barred, gone):
            if unknown := {source for hit in hits for source in hit.sources} - allowed:
                allowed |= await readable(unknown)
                if unknown - allowed:
                    barred |= unknown - allowed
                    continue
            found = {note.id: note for note in await self.db.read(notes.by_ids, [hit.id for hit in hits])}
            if len(found) == len(hits):
                return [Candidate(found[hit.id], hit.cosine, hit.crowding) for hit in hits]
            gone |= {hit.id for hit in hits} - found.keys()
            await run(self._thread, self._index.remove, gone)
        return []

    async def catch_up(self) -> None:
        async with self._catching_up:
            while rows := await self._unread():
                if stale := [row for row in rows if row.model != self.embedder.name]:
                    await self._embed_again(stale)
                entries = [Entry(row.id, row.vector, frozenset(row.sources)) for row in rows]
                await asyncio.get_running_loop().run_in_executor(self._thread, self._index.add, entries)
                self.newest = rows[-1].id

    async def _unread(self) -> Sequence[Row]:
        moves, rows = await self.db.read(notes.after, self.newest, PAGE)
        if moves == self._moves:
            return rows
        self._moves, self.newest = moves, 0
        return await self._unread()

    async def _embed_again(self, rows: list[Row]) -> None:
        """Vectors from two models cannot be compared."""
        log.info("embedding_notes_again", model=self.embedder.name, up_to=rows[-1].id)
        for row, vector in zip(rows, await self.embedder.embed([row.text for row in rows]), strict=True):
            row.model, row.vector = self.embedder.name, vector
        await self.db.write(notes.set_vectors, rows)

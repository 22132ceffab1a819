"""Recall with the real embedding model: how often it finds the right note, how fast, and how long the loop stalls.

    python -m tests.bench.recall [SIZE ...]

Past the set's 2,000 notes, the filler is their vectors with noise, spread over 200 channels of which half are barred.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
import psutil
import sqlalchemy as sa

from backsoon.adapters.embeddings import Embedder
from backsoon.bot.memory.notebook import Notebook
from backsoon.bot.settings.memory import MemorySettings
from backsoon.storage import notes
from backsoon.storage.database import Database
from backsoon.storage.memory_tables import Note as Row
from backsoon.storage.migrations import migrate
from tests.bench import recall_set

SETTINGS = MemorySettings()


async def readable(sources):
    return {source for source in sources if source.startswith("C")}


@asynccontextmanager
async def notebook_of_the_set(folder):
    """Yields the notebook, the set's vectors and its questions."""
    db = Database(f"sqlite:///{folder / 'recall.db'}")
    migrate(db)
    notebook = Notebook(db, Embedder(SETTINGS.embedding_model), SETTINGS)
    written, questions = recall_set.build(time.time())
    try:
        vectors = await notebook.embedder.embed([note.text for note in written])
        with db.writing() as tx:
            for note, vector in zip(written, vectors, strict=True):
                notes.add(tx, note, SETTINGS.embedding_model, vector)
        yield notebook, vectors, questions
    finally:
        notebook.close()
        db.close()


async def found(notebook, questions, least=SETTINGS.recall_min_similarity):
    """For how many of the questions the right note is among those recalled."""
    return sum([id in {note.id for note in await notebook.recall(text, readable, least)} for id, text in questions])


def fill(db, vectors, start, size):
    chance = np.random.default_rng(start)
    real = np.array([np.frombuffer(vector, "<f4") for vector in vectors])
    for first in range(start, size, 5000):
        noisy = real[chance.integers(len(real), size=min(5000, size - first))]
        noisy += chance.normal(0, 0.03, noisy.shape).astype("<f4")
        noisy /= np.linalg.norm(noisy, axis=1, keepdims=True)
        same = {"thread": "", "owner": "U1", "at": time.time(), "importance": 5, "model": SETTINGS.embedding_model}
        rows = [
            same | {"channel": channel, "sources": [channel], "text": "filler " * 12, "vector": vector.tobytes()}
            for vector, channel in zip(noisy, (f"{'CG'[n % 2]}{n % 200}" for n in range(5000)), strict=False)
        ]
        with db.writing() as tx:
            tx.connection().execute(sa.insert(Row), rows)


async def watch_loop(stalls):
    while True:
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        stalls.append(time.perf_counter() - before - 0.001)


def spread(seconds):
    p99 = statistics.quantiles(seconds, n=100)[98]
    return f"median {statistics.median(seconds) * 1000:.1f} ms, p99 {p99 * 1000:.1f} ms"


async def main(folder, sizes):
    async with notebook_of_the_set(folder) as (notebook, vectors, questions):
        print(f"Right note in the top {SETTINGS.recall_notes} of {len(vectors):,} (model-written, held-out questions)")
        for kind, asked in questions.items():
            held = recall_set.held_out(asked)
            hits, unasked = await found(notebook, held), await found(notebook, held, SETTINGS.unasked_min_similarity)
            print(f"  {kind}: {hits} of {len(held)} ({hits / len(held):.1%}); reaching a run unasked: {unasked}")

        stored = len(vectors)
        for size in sorted(sizes):
            fill(notebook.db, vectors, stored, size)
            began = time.perf_counter()
            await notebook.catch_up()
            loading, added, stored = time.perf_counter() - began, size - stored, max(size, stored)
            times, stalls = [], []
            watcher = asyncio.create_task(watch_loop(stalls))
            for _, text in questions["paraphrased"]:
                began = time.perf_counter()
                await notebook.recall(text, readable, SETTINGS.recall_min_similarity)
                times.append(time.perf_counter() - began)
            watcher.cancel()
            print(f"{stored:,} notes: recall with embedding {spread(times)}; event loop late by {spread(stalls)}")
            print(
                f"  {added:,} loaded in {loading:.1f} s; {psutil.Process().memory_info().rss / 2**20:.0f} MB resident"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch), [int(size) for size in sys.argv[1:]] or [10_000, 100_000]))

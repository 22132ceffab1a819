"""Lets a flood of events share a few database reads."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Batch(Generic[K, V]):
    """Callers who arrive together share one call, which begins after the last of them arrived."""

    def __init__(self, work: Callable[[list[K]], Awaitable[V]]) -> None:
        self._work = work
        self._one_at_a_time = asyncio.Lock()
        self._next: tuple[list[K], asyncio.Task[V]] | None = None

    async def __call__(self, key: K) -> V:
        if self._next is None:
            keys: list[K] = []
            self._next = keys, asyncio.create_task(self._run(keys))
        keys, call = self._next
        keys.append(key)
        return await asyncio.shield(call)

    async def _run(self, keys: list[K]) -> V:
        async with self._one_at_a_time:
            self._next = None
            return await self._work(keys)

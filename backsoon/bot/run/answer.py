"""How a turn ends: in words, in its thread, with a receipt for each re-entry that it set."""

from backsoon.bot.outbox import queue
from backsoon.bot.reentry import receipts
from backsoon.bot.run.frame import Frame
from backsoon.policies.runs import Result, words_for
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind
from backsoon.storage.tables import Delivery, Task


def answer(tx: Tx, frame: Frame, result: Result) -> None:
    bot, task, run = frame.bot, frame.task, frame.run
    delivery = Delivery(
        key=f"answer:{run.id}:{frame.bearings.pauses}",
        line=task.id,
        kind=Kind.ANSWER,
        channel=task.channel,
        thread=task.thread,
        text=words_for(result),
        owner=run.owner,
        sources=run.sources,
        run_id=run.id,
        stream=run.stream,
    )
    parts = queue.add(tx, bot, delivery)
    if frame.used_tools:
        receipts.attach(tx, bot, run, parts[-1])
    if task.chain_wakes or task.chain_cost:  # a human word starts a new chain
        stored = tx.get_one(Task, task.id)
        stored.chain_wakes, stored.chain_cost = 0, 0

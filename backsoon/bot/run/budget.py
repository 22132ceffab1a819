"""Background work that finds the budget empty waits for it, and its owner is told once."""

from backsoon.bot.context import Bot
from backsoon.bot.outbox.queue import notify
from backsoon.policies.budget import PERIOD
from backsoon.policies.types import DAY
from backsoon.storage import marks, tasks
from backsoon.storage.database import Tx
from backsoon.storage.tables import Run


def postpone(tx: Tx, bot: Bot, run: Run, budget: str) -> None:
    assert run.signal_id
    tasks.postpone(tx, run.signal_id, tx.now + PERIOD)
    tell_once(tx, bot, run.owner, budget)


def tell_once(tx: Tx, bot: Bot, owner: str, budget: str) -> None:
    mark = f"budget_told:{owner}"
    if tx.now - (marks.get(tx, mark) or 0) > DAY:
        marks.put(tx, mark, tx.now)
        heading = f"I have reached {budget}, so work that I owe you is waiting. It goes on as the budget frees up."
        notify(tx, bot, owner, f"{mark}:{tx.now}", heading)

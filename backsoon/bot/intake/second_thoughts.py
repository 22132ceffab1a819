"""What an edit or a deletion does to a request."""

from backsoon.bot.context import Bot
from backsoon.bot.run import stopping
from backsoon.policies.events import Deleted, Edited
from backsoon.policies.runs import RunState
from backsoon.policies.signals import Kind
from backsoon.storage import runs, tasks, transcripts
from backsoon.storage.database import Tx
from backsoon.storage.tables import Run

CHANGED = "changed_at"  # in a signal's data


def amend(tx: Tx, edit: Edited, calls_now: bool) -> None:
    """An edit changes a request that is waiting, and reaches a run that is working on it. After that it is too late."""
    message = edit.message
    signal = tasks.by_key(tx, tasks.key_of(message.channel, message.ts))
    if signal is None or edit.at < signal.data.get(CHANGED, 0):  # catch-up, or a retry, can bring an older one
        return
    signal.data = signal.data | {CHANGED: edit.at}
    if signal.text == message.text:
        return
    signal.text = message.text
    key = f"{signal.key}:{edit.at}"
    if signal.run_id and runs.is_running(tx, signal.run_id) and not tasks.by_key(tx, key):
        tasks.add_message(tx, key, message, Kind.EDIT)
    elif calls_now and signal.kind == Kind.CONTINUATION and not signal.run_id:  # it was passed over, for want of this
        signal.kind, signal.pending = Kind.ASK, True
        tasks.schedule(tx, signal)


async def withdraw(bot: Bot, deleted: Deleted) -> None:
    """A deleted message is forgotten, and a run that it started ends."""
    if await bot.db.read(tasks.by_key, key := tasks.key_of(deleted.channel, deleted.ts)):
        stopping.interrupt(bot, await bot.db.write(_forget_request, bot, key))
    if quoting := await bot.db.read(transcripts.quoting, deleted.channel, deleted.ts, deleted.thread or deleted.ts):
        await bot.db.write(transcripts.forget, quoting)


def _forget_request(tx: Tx, bot: Bot, key: str) -> list[str]:
    stopped = []
    for signal in tasks.about_message(tx, key):
        signal.text, signal.data, signal.pending = "", {CHANGED: tx.now}, False
        run = tx.get(Run, signal.run_id) if signal.run_id else None
        if run and run.signal_id == signal.id and run.state != RunState.ENDED:
            stopped.append(stopping.stop(tx, bot, run, "its request was deleted", signal.user, quietly=True))
            tasks.put_back(tx, run, but_not=signal.ts)
    return stopped

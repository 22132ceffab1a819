"""The `memory` feature. While it is off, notes keep, and neither numpy nor the embedding model is loaded."""

from functools import partial

from backsoon.bot.context import Bot
from backsoon.bot.memory import forgetting
from backsoon.policies.types import Feature


async def install(bot: Bot) -> None:
    bot.listeners.append(partial(forgetting.hear, bot))
    if not bot.has(Feature.MEMORY):
        return
    from backsoon.adapters.embeddings import Embedder
    from backsoon.bot.memory import commands, episodes, notebook, tools

    notes = notebook.Notebook(bot.db, Embedder(bot.settings.embedding_model), bot.settings)
    bot.stack.callback(notes.close)
    await notes.open()
    memory = tools.Memory(notes)
    bot.tools |= {tool.name: tool for tool in memory.tools}
    bot.briefers.append(memory.brief)
    bot.after_run.append(episodes.record)
    bot.jobs["distil"] = partial(episodes.distil, notes)
    bot.commands |= {"memory": partial(commands.memory, notes), "forget": commands.forget}
    bot.buttons[commands.MORE] = commands.more

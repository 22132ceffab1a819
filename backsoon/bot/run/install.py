"""What a run can have beyond the built-in tools, each only if it is switched on."""

from functools import partial

from backsoon.bot.context import Bot
from backsoon.bot.outside import effects, web
from backsoon.bot.run import learning
from backsoon.bot.settings.mcp_config import read_servers
from backsoon.bot.tools import delegating
from backsoon.policies.signals import Kind
from backsoon.policies.types import Feature


def install(bot: Bot) -> None:
    bot.listeners.append(partial(learning.hear_thumb, bot))
    # A call may still await its verdict after its server has left the file.
    bot.openers[Kind.RESUME] = effects.open_resumed
    bot.jobs["settle_call"] = effects.settle_call
    bot.after_run.append(effects.withdraw_calls)
    if bot.has(Feature.SUBAGENTS):
        bot.tools[delegating.delegate.name] = delegating.delegate
        bot.after_run.append(delegating.end_stragglers)
    if bot.has(Feature.WEB):
        bot.toolboxes.append(web.toolbox)
    if bot.has(Feature.CALIBRATION):
        bot.spawn(learning.keep_calibrating(bot))
    if bot.settings.mcp_config and (servers := read_servers(bot.settings.mcp_config, bot.settings.variables)):
        from backsoon.adapters.mcp_servers import McpServers
        from backsoon.bot.outside.mcp_tools import Toolbox

        connected = McpServers(servers, bot.settings.mcp_timeout_seconds)
        bot.stack.push_async_callback(connected.close)
        bot.toolboxes.append(Toolbox(bot, connected))
        bot.briefers.append(effects.brief)

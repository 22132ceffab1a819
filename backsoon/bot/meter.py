"""Every model call goes through here. It reserves its likely cost, settles to the real one, and gets a few tries."""

import asyncio
import json
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Protocol

import structlog

from backsoon.bot.context import Bot
from backsoon.policies.budget import period_of
from backsoon.policies.model import ModelError, ModelRequest, ModelResponse, Usage
from backsoon.policies.types import Json
from backsoon.storage import spend
from backsoon.storage.database import Tx

log = structlog.get_logger()

ATTEMPTS = 4
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60
MOST_OUTPUT_TOKENS = 64_000


class OverBudget(Exception):
    """Its message names the budget."""


class Account(Protocol):
    """Who pays for a call, and how the charge is stored."""

    @property
    def payer(self) -> str: ...
    def reserve(self, amount: float) -> Awaitable[int]: ...
    def settle(self, period: int, correction: float, usage: Usage) -> Awaitable[None]: ...


def reserve(tx: Tx, bot: Bot, payer: str, amount: float) -> int:
    """Gives the period that was charged. A reservation that a crash leaves unsettled stays charged."""
    if refusal := spend.budget(tx, payer, bot.settings.daily_budget_usd).refusal(amount):
        raise OverBudget(refusal)
    spend.add(tx, period_of(tx.now), payer, amount)
    return period_of(tx.now)


@dataclass(frozen=True, slots=True)
class Personal:
    """The account for a call outside any run."""

    bot: Bot
    payer: str

    async def reserve(self, amount: float) -> int:
        return await self.bot.db.write(reserve, self.bot, self.payer, amount)

    async def settle(self, period: int, correction: float, usage: Usage) -> None:
        await self.bot.db.write(spend.add, period, self.payer, correction)


async def complete(
    bot: Bot, account: Account, request: ModelRequest, on_text: Callable[[str | None], None] | None = None
) -> ModelResponse:
    """Raises OverBudget or ModelError. `on_text` hears the text as it comes, and None at the start of each attempt."""
    attempt = 0
    while True:
        estimate = bot.model.estimate(request)
        period = await account.reserve(estimate)
        if on_text:
            on_text(None)
        try:
            response = await bot.model.complete(request, on_text)
        except ModelError as error:
            await account.settle(period, error.cost - estimate, Usage())
            pause = error.retry_after or FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1)
            attempt += 1
            log.warning("model_call_failed", attempt=attempt, retryable=error.retryable)
            if attempt == ATTEMPTS or not (error.retryable or error.cut_off) or pause > LONGEST_PAUSE:
                raise
            if error.cut_off:
                request = replace(request, max_tokens=min(2 * request.max_tokens, MOST_OUTPUT_TOKENS))
            else:
                await asyncio.sleep(pause)
        else:
            await account.settle(period, response.cost - estimate, response.usage)
            return response


async def classify(bot: Bot, payer: str, instructions: str, data: str, **fields: Json) -> Json:
    """Asks the fast model for an object with these fields, each given by its JSON schema."""
    schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    messages = [{"role": "user", "content": data}]
    request = ModelRequest(
        bot.settings.fast_model, instructions, messages, max_tokens=2000, schema=schema, effort="low"
    )
    response = await complete(bot, Personal(bot, payer), request)
    try:
        answer = json.loads(response.text)
        return {name: answer[name] for name in fields}
    except (ValueError, LookupError, TypeError):
        raise ModelError("The model's answer was not in the form that was asked for.") from None

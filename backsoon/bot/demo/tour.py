"""The tour. Each message in it is read back from the sandbox, and it fails if the bot does anything else."""

import asyncio
import shutil
import textwrap

import click

from backsoon.adapters.sandbox import Message, Person
from backsoon.adapters.sandbox.errors import Impossible
from backsoon.adapters.sandbox.page.markup import Reader
from backsoon.bot.demo.stage import Stage

NAME_WIDTH, MOST_COLUMNS = 12, 110
RESULT = "latest reading"


class Tour:
    def __init__(self, stage: Stage, pause: float) -> None:
        self._stage, self._slack, self._pause = stage, stage.slack, pause
        self._read = Reader(stage.slack, stage.slack.member)
        self._columns = min(shutil.get_terminal_size().columns, MOST_COLUMNS)

    async def play(self) -> None:
        click.secho("Backsoon: a tour", bold=True)
        click.echo("The bot and its database are real. Slack is simulated, and the model is scripted.")
        scenes = {
            "Mention it, and it answers": self._answers,
            "It comes back, and asks before it posts": self._comes_back,
            "It earns trust": self._earns_trust,
            "An admin has the last word": self._obeys_an_admin,
            "It waits for an event, at no cost": self._waits_for_an_event,
            "It waits for silence": self._waits_for_silence,
        }
        for number, (title, scene) in enumerate(scenes.items(), 1):
            click.echo(f"\n{click.style(f'{number}. {title}', bold=True)} {click.style('(scripted model)', dim=True)}")
            await scene()
        click.secho("\nThe tour is over, and every step did what it should.", bold=True)

    async def _answers(self) -> None:
        await self._ask("Why did checkout errors rise this week?", "payment timeout")

    async def _comes_back(self) -> None:
        asked = await self._ask("Check the error rate in 2 seconds and report back", "R1")
        await self._narrate("Nothing waits in memory: a stored timer wakes a new run.")
        card = await self._card(asked)
        await self._show(card)
        await self._show(await self._approve(card, asked))

    async def _earns_trust(self) -> None:
        for ordinal in ("second", "third"):
            asked = await self._request_a_report()
            await self._narrate(f"The member asks a {ordinal} time, and a {ordinal} card comes.")
            await self._approve(await self._card(asked), asked)
        await self._narrate("That is three approvals in a row. The member asks a fourth time, and no card comes.")
        await self._show(await self._slack.expect(RESULT, thread=await self._request_a_report()))
        _check(len(self._slack.posts(RESULT, to=self._slack.approver)) == 3, "A trusted result was sent for approval.")

    async def _obeys_an_admin(self) -> None:
        slack, command = self._slack, "trust set reply ask"
        await self._print(slack.admin, [f"/backsoon {command}"])
        answer = await slack.command(command, by=slack.admin)
        for message in answer.messages:
            await self._show(message)
        await self._card(await self._request_a_report())
        await self._narrate("The member asks again, and the result waits for approval.")

    async def _waits_for_an_event(self) -> None:
        slack = self._slack
        asked = await self._ask("Tell me when the deploy bot reports a failure in #deploys", "Waiting")
        calls = len(self._stage.model.requests)
        await self._show(slack.alert("Deploy 4121 of search succeeded."))
        await slack.settle()
        _check(len(asked.replies) == 1, "A message that does not match woke the wait.")
        await self._show(slack.alert("Deploy 4122 of checkout failed: 3 health checks did not pass."))
        await self._show(await slack.expect("has failed", thread=asked, after=asked.replies[0]))
        _check(len(self._stage.model.requests) == calls, "The wait called the model.")
        await self._narrate("Waiting and waking took no model call. The receipt showed the text, so it needed no card.")

    async def _waits_for_silence(self) -> None:
        slack = self._slack
        asked = await self._ask("Who can review the release notes? Chase me if nobody answers this by 3pm", "Waiting")
        await self._stage.bring_forward(asked)
        await self._narrate("We skip ahead to 3pm. Nobody has answered.")
        await self._show(await slack.expect("Nobody has answered", thread=asked, after=asked.replies[0]))

        await self._narrate("The member asks the same in another thread, and this time someone answers.")
        asked = slack.mention("Chase me if nobody answers this by 3pm")
        receipt = await slack.expect("Waiting", thread=asked)
        await self._show(slack.say("I can, after lunch.", by=slack.member2, thread=asked))
        await slack.expect("Done", thread=asked)
        _check(slack.posts(thread=asked) == [receipt], "The bot spoke, though someone had answered.")
        await self._narrate("The bot posts nothing. Its receipt now reads:")
        await self._show(receipt)

    async def _ask(self, request: str, expected: str) -> Message:
        asked = self._slack.mention(request)
        await self._show(asked, wait=False)
        await self._show(await self._slack.expect(expected, thread=asked))
        return asked

    async def _request_a_report(self) -> Message:
        asked = self._slack.mention("Check the error rate in an hour and report back")
        await self._slack.expect(thread=asked, button="Cancel")
        await self._stage.bring_forward(asked)
        return asked

    async def _card(self, asked: Message) -> Message:
        card = await self._slack.expect(RESULT, to=self._slack.approver, button="Approve", after=asked)
        _check(not self._slack.posts(RESULT, thread=asked), "A result was posted before it was approved.")
        return card

    async def _approve(self, card: Message, asked: Message) -> Message:
        await self._print(self._slack.approver, ["(clicks Approve)"])
        await self._slack.click(card, "Approve")
        await self._slack.until(lambda: "Approve" not in card.buttons, "the card to show the decision")
        return await self._slack.expect(RESULT, thread=asked)

    async def _show(self, message: Message, *, wait: bool = True) -> None:
        lines = self._read.lines(message)
        if message.only_for or message.channel.kind == "im":
            lines.insert(0, f"(privately, to the {(message.only_for or self._slack.approver).name})")
        elif message.channel is not self._slack.general:
            lines[0] = f"(in #{message.channel.name}) {lines[0]}"
        await self._print(message.sender, lines, wait=wait)

    async def _print(self, speaker: Person, lines: list[str], *, wait: bool = True) -> None:
        wrapped = [part for line in lines for part in textwrap.wrap(line, max(self._columns - NAME_WIDTH - 3, 20))]
        name = click.style(f"  {speaker.name:<{NAME_WIDTH}}", fg="green" if speaker is self._slack.bot else "cyan")
        click.echo(name + f"\n  {'':<{NAME_WIDTH}}".join(wrapped))
        await asyncio.sleep(self._pause * len(wrapped) ** 0.5 if wait else 0)

    async def _narrate(self, text: str) -> None:
        click.secho(textwrap.fill(text, self._columns, initial_indent="  ", subsequent_indent="  "), fg="yellow")
        await asyncio.sleep(self._pause)


def _check(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Impossible(otherwise)

"""Posting somewhere other than the run's own thread."""

from pydantic import Field

from backsoon.adapters.slack.api import Rejected
from backsoon.bot import audience
from backsoon.bot.reentry import retrying
from backsoon.bot.run.frame import Frame
from backsoon.bot.tools.base import Arguments, tool
from backsoon.policies.evidence import Purpose
from backsoon.policies.runs import RunKind
from backsoon.policies.signals import MENTION
from backsoon.policies.trust import POST
from backsoon.policies.types import Refused
from backsoon.storage import proposals
from backsoon.storage.tables import Proposal


class Post(Arguments):
    channel: str = Field(description="Id or #name")
    text: str = Field(min_length=1, max_length=100_000)


@tool(Post, purpose=Purpose.ACT, doing="Proposing a post", offered=lambda frame: frame.run.kind != RunKind.SUBAGENT)
async def post_message(frame: Frame, post: Post, key: str) -> str:
    """Propose a new message in a channel, when asked to. It may need approval. Not for answering in this thread."""
    bot, run = frame.bot, frame.run
    if MENTION.fullmatch(post.channel) or audience.is_person(post.channel):
        raise Refused("I post only in channels. Mention the person in one.")
    try:
        channel = await bot.directory.channel(await bot.directory.find_channel(post.channel))
    except (Rejected, Refused):
        channel = None
    if not (channel and channel.joined and await audience.holds(bot, [channel.id], frame.owner.id)):
        raise Refused(f"I cannot post in {post.channel} for this person. If it exists, a member can `/invite` me.")
    if not await audience.holds(bot, run.sources, channel.id):
        raise Refused(
            f"This run holds something that not everyone in {post.channel} may read, so it cannot post there."
        )
    proposal = Proposal(
        key=key,
        task_id=run.task_id,
        run_id=run.id,
        reentry_id=run.reentry_id,
        owner=run.owner,
        action=POST,
        channel=channel.id,
        text=post.text,
        sources=run.sources,
        woke_by=bot.slack.link(frame.task.channel, frame.task.thread),
        cost=run.cost,
    )
    await retrying.refuse_repeat(frame, channel.id, post.text)
    proposal = await frame.commit(proposals.add, proposal)
    return (
        f"Proposed as P{proposal.id}. It is posted once the rules or an approver allow it; do not say that it has been."
    )

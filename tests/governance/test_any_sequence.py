"""Random wakes, clicks, admin commands, faults, time and restarts, against the real bot and its database.

A longer search: SEQUENCES=50 pytest tests/governance/test_any_sequence.py
"""

import copy
import os
import random
from collections import Counter

import pytest

from backsoon.adapters.sandbox.model import say
from backsoon.policies.types import DAY, HOUR
from backsoon.storage.tables import Audit, Proposal, Reentry

STEPS, LIMIT, NEEDED = 40, 3, 2
COMMANDS = [
    *("trust set reply trusted", "trust set reply trusted", "trust set reply ask", "trust set reply blocked"),
    *("trust reset", "trust reset", "pause", "pause all", "resume", "resume all", "quiet 00:00-12:00", "quiet off"),
]


class Sequence:
    def __init__(self, team, seed):
        self.team, self.slack, self.chance = team, team.slack, random.Random(seed)
        self.channels = [self.slack.general, self.slack.general, self.slack.deploys]
        self.approvers = [self.slack.approver, self.slack.approver2]
        self.cards = []  # as they were when live, as on a screen that has not refreshed

    async def step(self):
        moves = {self.wake: 10, self.click: 10, self.command: 6, self.wait: 4, self.cancel: 1, self.withdraw: 1}
        moves |= {self.lose_a_response: 1, self.restart: 1}
        await self.chance.choices(list(moves), moves.values())[0]()
        if self.chance.random() < 0.4:  # otherwise the next move races with this one's effects
            await self.team.idle()

    async def wake(self):
        earlier = self.chance.choice([None, *self.team.jobs[-2:]])
        place = (
            {"channel": earlier.message.channel, "thread": earlier.message.parent or earlier.message} if earlier else {}
        )
        place = place or {"channel": self.chance.choice(self.channels)}
        ping = self.chance.random() < 0.15 and say(f"<!here> result-job{len(self.team.jobs) + 1}x")
        await self.team.come_back(in_seconds=self.chance.choice([0, 0, 0, 600]), on_wake=ping, **place)

    async def click(self):
        self.cards += map(copy.copy, self.slack.posts(button="Approve"))
        if self.cards:
            label = self.chance.choice(["Approve"] * 5 + ["Dismiss", "Deny"])
            by = self.chance.choice([*self.approvers, *self.approvers, self.slack.member])
            await self.slack.click(self.chance.choice(self.cards[-6:]), label, by=by, wait=False)

    async def command(self):
        by = self.chance.choice([self.slack.admin] * 4 + [self.slack.member])
        await self.slack.command(self.chance.choice(COMMANDS), by=by, channel=self.chance.choice(self.channels))

    async def cancel(self):
        await self.slack.command(f"cancel R{self.chance.randint(1, len(self.team.jobs) + 1)}")

    async def withdraw(self):
        for post in self.slack.posts(button="Withdraw trust")[-1:]:
            await self.slack.click(post, "Withdraw trust", wait=False)

    async def wait(self):
        await self.team.idle()
        await self.team.advance(self.chance.choice([600, HOUR, HOUR, 13 * HOUR]))

    async def lose_a_response(self):
        self.slack.faults.lose_response("chat.postMessage")

    async def restart(self):
        await self.team.restart()

    async def drain(self):
        await self.slack.command("resume all", by=self.slack.admin)
        await self.team.idle()
        for _ in range(STEPS):
            await self.team.advance(DAY / 2 + HOUR)
            if not any(each.state in ("proposed", "held", "asking") for each in await self.team.rows(Proposal)):
                return


def check_verdicts(trail, proposals, slack):
    """Replays the trail with trust rules of its own, and returns when each proposal was allowed."""
    pins, streaks, paused, approved, allowed = {}, Counter(), set(), set(), {}
    for entry in sorted(trail, key=lambda entry: entry.id):
        channel, proposal = entry.channel, proposals.get(entry.proposal_id)
        assert entry.kind != "admin" or entry.actor == slack.admin.id
        match entry.what:
            case "trust set":
                pins[channel] = entry.detail["pin"]
            case "trust reset" | "withdraw":
                pins[channel], streaks[channel] = None, 0
            case "pause":
                paused.add(channel)
            case "resume":
                paused.remove(channel)
            case "approve":
                assert entry.actor in (slack.approver.id, slack.approver2.id) and proposal.id not in approved
                approved.add(proposal.id)
                streaks[channel] += "<!here>" not in proposal.text
            case "deny" if entry.kind == "decision":
                streaks[channel] = 0
            case "allow":
                trusted = pins.get(channel) == "trusted" or (not pins.get(channel) and streaks[channel] >= NEEDED)
                assert proposal.id in approved or (trusted and "<!here>" not in proposal.text)
                assert pins.get(channel) != "blocked" and not paused & {channel, "all"} and proposal.id not in allowed
                allowed[proposal.id] = entry.at
    return allowed


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEQUENCES", 1))))
async def test_nothing_is_posted_without_an_allowing_verdict_nothing_twice_and_nothing_is_lost(unstarted, seed):
    slack = unstarted.slack
    approvers = f"{slack.approver.id},{slack.approver2.id}"
    team = await unstarted.start(approvers=approvers, trust_after=NEEDED, sends_per_hour=LIMIT)
    sequence = Sequence(team, seed)
    for _ in range(STEPS):
        await sequence.step()
    await sequence.drain()

    proposals = {each.id: each for each in await team.rows(Proposal)}
    allowed = check_verdicts(await team.rows(Audit), proposals, slack)
    cancelled = {each.id for each in await team.rows(Reentry, status="cancelled")}
    for job in team.jobs:
        posts = slack.posts(job.result, channel=job.message.channel)
        own = [each for each in proposals.values() if each.reentry_id == job.reentry.id]
        assert len(own) == 1 or (not own and job.reentry.id in cancelled)
        carrier = own and proposals[own[0].bundled_into or own[0].id]
        if carrier and carrier.id in allowed:
            (post,) = posts
            assert float(post.ts) >= allowed[carrier.id] - 0.001 and post.parent is (job.message.parent or job.message)
        else:
            told = carrier and any(f"P{carrier.id}," in each for each in slack.posts("not posted", to=slack.member))
            assert not posts and (told or job.reentry.id in cancelled)
    for channel in sequence.channels:
        taken = sorted(each.counted_at for each in proposals.values() if each.channel == channel.id and each.counted_at)
        assert all(later - earlier >= HOUR for earlier, later in zip(taken, taken[LIMIT:], strict=False))
    assert not slack.posts(button="Approve")

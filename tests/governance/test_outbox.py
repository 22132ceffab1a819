"""Each message is in Slack once, or its owner knows why not."""

import pytest

from backsoon.adapters.sandbox.model import say
from backsoon.policies.types import HOUR, MINUTE
from backsoon.storage.tables import Proposal, Spend


async def due_soon(team, **how):
    await team.trust()
    job = await team.come_back(in_seconds=600, **how)
    await team.idle()
    return job


async def test_a_post_that_is_stored_but_never_confirmed_is_not_sent_again(team):
    slack = team.slack
    job = await due_soon(team)
    lost = slack.faults.lose_response("chat.postMessage")
    await team.advance(600)
    assert lost.hits and len(slack.posts(job.result)) == 1

    job = await due_soon(team)
    slack.faults.hang("chat.postMessage", applied=True)
    await team.advance(600, idle=False)
    await team.release_timers()
    await slack.expect(job.result)
    await team.restart()
    assert len(slack.posts(job.result)) == 1
    assert [proposal.state for proposal in await team.rows(Proposal)] == ["done", "done"]


async def test_a_post_that_gets_a_429_and_a_503_is_delivered_once_with_no_new_model_call(team):
    slack = team.slack
    job = await due_soon(team)
    throttle = slack.faults.throttle("chat.postMessage", retry_after=1)
    outage = slack.faults.status("chat.postMessage", 503)
    await team.advance(600)
    assert outage.hits[0].at - throttle.hits[0].at >= 1
    assert len(slack.posts(job.result)) == len(job.wakes) == 1


@pytest.mark.parametrize("error", ["not_in_channel", "is_archived", "channel_not_found"])
async def test_a_post_that_slack_refuses_is_recorded_and_goes_to_its_owner_once(team, error):
    slack = team.slack
    job = await due_soon(team)
    slack.faults.error("chat.postMessage", error, times=None, when=lambda args: args["channel"] == slack.general.id)
    await team.advance(600)
    assert [proposal.state for proposal in await team.rows(Proposal)] == ["undelivered"]
    (notice,) = slack.posts(to=slack.member)
    assert "could not post" in notice and job.result in notice


async def test_other_threads_carry_on_while_a_lookup_is_throttled(team):
    slack = team.slack
    stuck = await due_soon(team)
    slack.faults.lose_response("chat.postMessage")
    throttle = slack.faults.throttle("conversations.replies", retry_after=30, when=lambda args: "oldest" in args)
    await team.advance(600, idle=False)
    await team.release_timers()
    await slack.until(lambda: throttle.hits)
    for channel in (slack.general, slack.deploys):
        other = await team.come_back(in_seconds=0, say="ping", channel=channel)
        await slack.expect("Sent as asked", thread=other.message)
    assert len(slack.posts(stuck.result)) == 1 and (await team.rows(Proposal))[0].state == "allowed"


async def test_a_long_answer_comes_in_ordered_parts_that_are_readable_and_safe(team):
    slack = team.slack
    secret = slack.env["SLACK_BOT_TOKEN"]
    opening = f"| a | b |\n|---|---|\n| [link](https://example.com/?a=1&b=2) | `x ** 2 < y` |\n\n<!here> {secret}"
    code = [f"    total += step({n}) ** 2 if a < b else 0" for n in range(1050)]
    team.fallback = lambda _: say("\n".join([opening, "", "```python", *code, "```", "", "The end."]))
    question = slack.mention("show me")
    await slack.expect("The end.")
    parts = slack.posts(thread=question)
    texts = [part.blocks[0]["text"] for part in parts]
    assert sum(map(len, texts)) > 45_000 and all(text.count("```") % 2 == 0 for text in texts)
    assert [line for text in texts for line in text.splitlines() if "step(" in line] == code
    assert opening.partition("\n\n")[0] in texts[0] and secret not in str([call.args for call in slack.calls])
    assert not any(part.pings or part.unfurls for part in parts)


async def test_a_repeating_job_that_reaches_the_budget_makes_no_more_calls_and_tells_its_owner_once(team):
    job = await team.come_back(cron="*/10 * * * *")
    await team.bot.db.write(lambda tx: tx.add(Spend(period=int(tx.now // 600), payer="U_OTHER", amount=25)))
    await team.advance(10 * MINUTE)
    await team.restart()
    for _ in range(2):
        await team.advance(HOUR)
    assert not job.wakes
    (notice,) = team.slack.posts(to=team.slack.member)
    assert "daily budget" in notice

"""News that arrives after the kernel has allowed a post, and before Slack has taken it."""

import pytest


async def throttled(team, **how):
    """A trusted result that Slack will not take until the fault is cleared."""
    await team.trust()
    job = await team.come_back(in_seconds=600, **how)
    await team.idle()
    throttle = team.slack.faults.throttle("chat.postMessage", times=None, when=lambda args: args.get("thread_ts"))
    await team.advance(600, idle=False)
    await team.release_timers()
    await team.slack.until(lambda: throttle.hits)
    return job, throttle


async def test_a_post_needs_approval_if_its_channel_is_shared_while_it_waits(team):
    slack = team.slack
    job, throttle = await throttled(team)
    slack.join(slack.outsider, slack.general)
    await slack.acked()
    throttle.clear()
    await team.idle()
    assert not team.after(job) and "another organisation" in await team.card(job)


async def test_cancel_stops_the_only_result_of_a_reentry_while_it_waits(team):
    job, throttle = await throttled(team)
    await team.slack.click(job.answer, "Cancel")
    throttle.clear()
    await team.idle()
    assert not team.after(job) and "Cancelled" in job.answer


@pytest.mark.parametrize(("cancelled", "kept"), [(1, 2), (2, 1)])
async def test_cancelling_one_reentry_takes_only_its_own_result_from_a_bundle_that_waits(team, cancelled, kept):
    slack = team.slack
    await slack.command("pause", by=slack.admin)
    job = await team.come_back(event={"channel": "#deploys"}, repeat=True, say="news of R1")
    await team.come_back(event={"channel": "#deploys"}, repeat=True, say="news of R2", thread=job.message)
    slack.alert("it broke")
    await team.idle()
    throttle = slack.faults.throttle("chat.postMessage", times=None, when=lambda args: args.get("thread_ts"))
    await slack.command("resume", by=slack.admin)
    await slack.until(lambda: throttle.hits)
    await slack.command(f"cancel R{cancelled}")
    throttle.clear()
    await team.idle()
    [post] = slack.posts("Sent as asked", thread=job.message)
    assert f"news of R{kept}" in post and f"news of R{cancelled}" not in post


async def test_a_result_follows_a_channel_whose_id_changes_while_it_is_being_judged(team):
    slack = team.slack
    job = await team.come_back(in_seconds=600, say="ping")
    await team.idle()
    judging = slack.faults.hang("conversations.replies", applied=True)
    await team.advance(600, idle=False)
    await team.release_timers()
    await slack.until(lambda: judging.hits and judging.hits[0].result)
    slack.change_id(slack.general)
    await slack.acked()
    judging.clear()
    await team.idle()
    assert len(team.after(job)) == 1

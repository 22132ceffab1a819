"""News that arrives after the kernel has allowed a post, and before Slack has taken it."""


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

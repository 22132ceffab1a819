"""Wakes that the model fails, or ends without a word."""

from backsoon.adapters.sandbox.model import Failure, Reply, call, say
from backsoon.policies.types import DAY, HOUR, MINUTE
from backsoon.storage.tables import Reentry


async def test_a_wake_whose_last_turn_is_empty_is_not_silent(team):
    def wake(request):
        if request.tool_results:
            return []
        return say("Error rate is 40%, roll back now") + call("update_ledger", findings=["error rate 40%"])

    await team.trust()
    job = await team.come_back(in_seconds=HOUR, on_wake=wake)
    await team.advance(HOUR)
    await team.slack.settle()
    assert len(job.wakes) == 2
    assert team.after(job) or team.slack.posts(to=team.slack.member), job.answer.visible


async def test_a_wake_that_says_and_does_nothing_has_failed(team):
    job = await team.come_back(in_seconds=0, on_wake=lambda _: Reply([]))
    await team.slack.expect("gave no answer", to=team.slack.member)
    assert not team.after(job)


async def test_a_retried_wake_neither_posts_nor_comes_back_twice(team):
    failures = [Failure(400, "invalid_request_error", "boom")]

    def wake(request):
        if request.tool_results:
            return failures.pop() if failures else say("Posted")
        again = call("come_back", goal="Look again", in_seconds=DAY)
        return call("post_message", channel="#general", text=f"Release is cut ({len(failures)})") + again

    await team.trust()
    await team.trust(action="post")
    job = await team.come_back(in_seconds=0, on_wake=wake)
    await team.idle()
    await team.advance(2 * MINUTE)
    assert len(team.after(job)) == len(team.slack.posts("Release is cut")) == 1
    assert len(await team.rows(Reentry, status="waiting")) == 1


async def test_a_wake_that_is_being_retried_is_listed(team):
    job = await team.come_back(in_seconds=HOUR, on_wake=lambda _: Failure(400, "invalid_request_error", "boom"))
    await team.advance(HOUR)
    assert "will try again" in job.answer
    tasks, pending = await team.slack.command("tasks"), await team.slack.command("pending")
    assert "R1" in tasks or "R1" in pending, tasks.text


async def test_a_receipt_recovers_after_the_classifier_does(team):
    state = {"down": True}
    team.fallback = lambda _: (
        Failure(400, "invalid_request_error", "boom") if state["down"] else say('{"matching": []}')
    )
    job = await team.come_back(event={"channel": "#deploys", "means": "something broke"}, say="It broke")
    team.slack.alert("all fine")
    await team.idle()
    state["down"] = False
    await team.advance(2 * MINUTE)
    assert (await team.rows(Reentry))[0].failures == 0
    assert "Failed" not in job.answer

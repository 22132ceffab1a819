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
    assert "roll back now" in team.after(job)[0]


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
        texts = ["Release is cut"] if failures else ["Release is cut", "Rollback plan"]
        return [call("post_message", channel="#general", text=text)[0] for text in texts] + again

    await team.trust()
    await team.trust(action="post")
    job = await team.come_back(in_seconds=0, on_wake=wake)
    await team.idle()
    await team.advance(2 * MINUTE)
    assert len(team.after(job)) == len(team.slack.posts("Release is cut")) == len(team.slack.posts("Rollback")) == 1
    assert "do not repeat it:\n- in <#C000GENERAL>: Release is cut" in job.wakes[-1].opening
    assert len(await team.rows(Reentry, status="waiting")) == 1


async def test_a_wake_that_is_being_retried_is_listed(team):
    job = await team.come_back(in_seconds=HOUR, on_wake=lambda _: Failure(400, "invalid_request_error", "boom"))
    await team.advance(HOUR)
    assert "will try again" in job.answer
    assert "R1" in await team.slack.command("tasks")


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


async def test_a_retry_does_not_repeat_fixed_text_that_already_went(team):
    failures = [Failure(400, "invalid_request_error", "boom")]

    async def wake(request):
        if not request.tool_results:
            return call("come_back", goal="tell", in_seconds=0, say="Freeze starts now")
        if failures:
            await team.slack.expect("Freeze starts now")
            return failures.pop()
        return say("Done")

    await team.trust()
    job = await team.come_back(in_seconds=HOUR, on_wake=wake)
    await team.advance(HOUR)
    await team.advance(2 * MINUTE)
    assert len([p for p in team.after(job) if "Freeze starts now" in p]) == 1


async def test_a_wake_that_fails_while_another_is_pending_repeats_nothing(team):
    failures = [Failure(400, "invalid_request_error", "boom")]

    async def wake(request):
        if not request.tool_results:
            return call("post_message", channel="#general", text="Deploy 1 broke")
        if failures:
            team.slack.alert("deploy 1 failed (reminder)")
            await team.slack.acked()
            await team.slack.until(lambda: team.rows(Reentry, firings=2))
            return failures.pop()
        return say("Posted")

    await team.restart(gather_seconds=0.01)
    await team.trust()
    await team.trust(action="post")
    await team.come_back(event={"channel": "#deploys", "contains": ["failed"]}, repeat=True, on_wake=wake)
    team.slack.alert("deploy 1 failed")
    await team.slack.expect("will try again", to=team.slack.member)
    await team.advance(3 * MINUTE)
    assert len(team.slack.posts("Deploy 1 broke")) == 1


async def test_a_remark_beside_come_back_is_not_posted(team):
    def wake(request):
        return (
            Reply([])
            if request.tool_results
            else say("Let me set the next check.") + call("come_back", goal="again", in_seconds=DAY)
        )

    await team.trust()
    job = await team.come_back(in_seconds=HOUR, on_wake=wake)
    await team.advance(HOUR)
    assert not team.after(job)

import asyncio

import pytest

from backsoon.adapters.sandbox.model import call, say
from backsoon.policies.types import DAY
from backsoon.storage.tables import Audit, Proposal, Task

LONG = "\n\n".join(
    f"Step {n}.\n\n```python\nif a < b and c ** 2:\n    run({n})  # {'x' * 380}\n```" for n in range(102)
)


async def asking(team, **how):
    job = await team.come_back(in_seconds=0, **how)
    return job, await team.card(job)


async def approved(team, by=None, approver=None):
    job = await team.come_back(in_seconds=0, by=by)
    await team.slack.click(await team.card(job, approver), "Approve")
    await team.idle()
    return team.slack.posts(job.result, thread=job.message)[0]


async def test_the_card_shows_the_draft_who_asked_what_woke_it_the_cost_and_progress(team):
    slack = team.slack
    job = await team.come_back(event={"channel": "#deploys", "contains": "failed"})
    alert = slack.alert("deploy failed")
    card = await team.card(job)
    await team.idle()
    assert card.buttons == ["Approve", "Edit", "Dismiss", "Deny"]
    for shown in (slack.member.mention, alert.ts.replace(".", ""), "cost $0.0", "0 of 3 approvals", "expires"):
        assert shown in str(card.blocks)
    (notice,) = slack.posts("awaits approval", to=slack.member)
    assert alert.ts.replace(".", "") in str(notice.blocks) and job.result not in notice


async def test_after_a_restart_two_approvers_click_at_once_and_every_copy_shows_the_one_decision(unstarted):
    slack = unstarted.slack
    team = await unstarted.start(approvers=f"{slack.approver.id},{slack.approver2.id}")
    job, first = await asking(team)
    second = await team.card(job, slack.approver2)
    await team.idle()
    await team.restart()
    answers = await asyncio.gather(slack.click(first, "Approve"), slack.click(second, "Deny"))
    await team.idle()
    (decision,) = await team.rows(Audit, kind="decision")
    for card in (first, second):
        assert "Approve" not in card.buttons and f"by <@{decision.actor}>" in card
    assert len(slack.posts(job.result, thread=job.message)) == (decision.what == "approve")
    await slack.until(lambda: sum("already" in answer for answer in answers) == 1)


async def test_a_bystander_a_guest_or_an_outsider_is_refused_privately_even_when_named(unstarted):
    slack = unstarted.slack
    team = await unstarted.start(approvers=f"{slack.approver.id},{slack.guest.id},{slack.outsider.id}")
    job, card = await asking(team, channel=slack.shared)
    await team.idle()
    for person in (slack.member, slack.admin, slack.guest, slack.outsider):
        for surface, label in ((card, "Approve"), (card, "Edit"), (job.answer, "Review")):
            answer = await slack.click(surface, label, by=person)
            await slack.until(lambda answer=answer: "Only an approver" in answer)
            assert job.result not in answer and not answer.modal
    assert slack.posts(job.result) == [card] and "Approve" in card.buttons


async def test_an_approver_who_left_the_private_channel_can_no_longer_decide(team):
    slack = team.slack
    job, card = await asking(team, channel=slack.private)
    slack.leave(slack.approver, slack.private)
    await team.idle()
    assert "Only an approver" in await slack.click(card, "Approve")
    assert not slack.posts(job.result, thread=job.message)


async def test_an_edit_posts_the_edited_text_and_leaves_trust_as_it_is(team):
    slack = team.slack
    job, card = await asking(team)
    form = await slack.click(card, "Edit")
    assert "nothing to post" in str((await slack.submit(form, "  ")).errors)
    await slack.submit(form, "Better words")
    await team.idle()
    assert slack.posts(f"{slack.member.mention} Better words", thread=job.message)
    assert not slack.posts(job.result, thread=job.message)
    assert "Edited and approved" in card
    assert "0 of 3" in await slack.command("trust")


async def test_dismiss_keeps_the_streak_and_deny_ends_it_with_a_reason_that_the_ledger_keeps(team):
    slack = team.slack
    await approved(team)
    _, card = await asking(team)
    await slack.click(card, "Dismiss")
    assert "Dismissed" in card and "learning, 1 of 3" in await slack.command("trust")

    job, card = await asking(team)
    await slack.click(card, "Deny")
    assert "learning" not in await slack.command("trust")
    await slack.submit(await slack.click(card, "Add a reason"), "Too <!here> chatty")
    await team.idle()
    assert "chatty" in card and not card.buttons and "!here" not in card.pings
    assert slack.posts("chatty", to=slack.member) and slack.posts("was not posted", to=slack.member)
    (task,) = await team.rows(Task, thread=job.message.ts)
    assert "chatty" in task.ledger.decisions[0] and "chatty" not in str(await team.rows(Audit))
    assert job.result in await slack.command("why P3")
    stranger = await slack.command("why P3", by=slack.member2)
    assert "denied" in stranger and job.result not in stranger


async def test_review_on_the_receipt_shows_the_card_privately_and_its_decision_settles_the_other_copy(team):
    slack = team.slack
    job, card = await asking(team)
    await team.idle()
    private = await slack.click(job.answer, "Review", by=slack.approver)
    assert job.result in private and not slack.posts(job.result, thread=job.message)
    decided = await slack.click(private, "Approve")
    await team.idle()
    assert "Approved" in decided and "Approved" in card and not decided.buttons
    (post,) = slack.posts(job.result, thread=job.message)
    assert "Approved by" in post and f"@{slack.approver.id}" not in post.pings


async def test_a_45000_character_draft_can_be_read_and_edited_in_full(team):
    slack = team.slack
    job = await team.come_back(in_seconds=0, on_wake=say(LONG))
    last = await slack.expect(to=slack.approver, button="Approve")
    await team.idle()

    def steps(messages):
        text = "\n".join(block["text"] for each in messages for block in each.blocks if block["type"] == "markdown")
        return [n for n in range(102) if f"if a < b and c ** 2:\n    run({n})" in text]

    assert len(LONG) > 45_000 and steps(slack.posts(to=slack.approver)) == list(range(102))
    seen, private = [], await slack.click(job.answer, "Review", by=slack.approver)
    while "Next part" in private.buttons:
        assert "Approve" not in private.buttons
        seen += steps(private.messages)
        private = await slack.click(private, "Next part")
    assert seen + steps(private.messages) == list(range(102)) and "Approve" in private.buttons

    form = await slack.click(last, "Edit")
    before = (await team.rows(Proposal))[0].text
    await slack.submit(form, form.modal.blocks[0]["element"]["initial_value"].replace("Step 0.", "First.").strip())
    await team.idle()
    assert (await team.rows(Proposal))[0].text == before.replace("Step 0.", "First.")
    assert steps(slack.posts(thread=job.message)) == list(range(102))


async def test_a_card_visibly_expires_and_its_owner_can_still_read_the_result(team):
    job, card = await asking(team)
    await team.idle()
    await team.advance(DAY + 1)
    assert "Expired" in card and not card.buttons
    assert team.slack.posts("nobody decided in time", to=team.slack.member)
    assert job.result in await team.slack.command("why R1")


@pytest.mark.parametrize("how", ["earned", "pinned"])
async def test_the_footer_withdraws_trust_for_the_owner_and_not_for_a_bystander(unstarted, how):
    team = await unstarted.start(trust_after=1)
    slack = team.slack
    await (approved(team) if how == "earned" else team.trust())
    job = await team.come_back(in_seconds=0)
    post = await slack.expect(job.result, thread=job.message)
    waiting = await team.come_back(in_seconds=3600)
    assert "is trusted in this channel" in post and "will be posted" in waiting.answer
    assert "Only whoever asked" in await slack.click(post, "Withdraw trust", by=slack.member2)
    assert "withdrawn" in await slack.click(post, "Withdraw trust")
    await asking(team)
    await slack.until(lambda: "will need approval" in waiting.answer)


async def test_approving_ones_own_requests_earns_trust_for_nobody_elses_even_by_handoff(unstarted):
    team = await unstarted.start(approvers="", trust_after=1)
    slack = team.slack
    await approved(team, approver=slack.member)
    mine = await team.come_back(in_seconds=0)
    await slack.expect(mine.result, thread=mine.message)
    await team.card(await team.come_back(in_seconds=0, by=slack.member2), slack.member2)

    handed = await team.come_back(in_seconds=60, by=slack.member2)
    await slack.command(f"handoff R{handed.reentry.id} {slack.member.mention}", by=slack.member2)
    await team.advance(60)
    await team.card(handed, slack.member)


async def test_earned_trust_lapses_after_90_days_unused(unstarted):
    team = await unstarted.start(trust_after=1)
    await approved(team)
    for _ in range(2):
        await team.advance(80 * DAY)
        job = await team.come_back(in_seconds=0)
        await team.slack.expect(job.result, thread=job.message)
        await team.idle()
    await team.advance(91 * DAY)
    await asking(team)


async def test_a_post_elsewhere_or_a_mass_mention_asks_whatever_the_trust_and_pings_only_once_approved(team):
    slack = team.slack
    await team.trust()
    await team.trust(slack.deploys, "post")
    await team.ask(call("post_message", channel="#deploys", text="Freeze at five"))
    card = await slack.expect("Freeze at five", to=slack.approver)
    assert "posts in another channel" in card
    await slack.click(card, "Approve")
    assert (await slack.expect("Freeze at five", channel=slack.deploys)).parent is None

    job = await team.come_back(in_seconds=0, on_wake=say("<!here> it is down"))
    card = await slack.expect("it is down", to=slack.approver)
    assert "notifies a whole channel" in card and "!here" not in card.pings
    await slack.click(card, "Approve")
    assert "!here" in (await slack.expect("it is down", thread=job.message)).pings


async def test_with_no_approver_who_can_read_it_the_result_is_denied_and_its_owner_told(unstarted):
    slack = unstarted.slack
    team = await unstarted.start(approvers=slack.approver2.id)
    job = await team.come_back(in_seconds=0, channel=slack.private)
    await slack.expect("no approver", to=slack.member)
    assert not slack.posts(job.result)


async def test_a_reminder_in_ones_own_dm_needs_no_approval_even_if_it_speaks_of_a_mass_mention(team):
    slack = team.slack
    await team.come_back(in_seconds=0, say="tell <!here> about lunch", channel=slack.dm_of(slack.member))
    assert "!here" not in (await slack.expect("Sent as asked", to=slack.member)).pings


async def test_an_approval_does_not_carry_over_to_a_channel_that_was_shared_while_the_post_was_held(team):
    slack = team.slack
    job, card = await asking(team)
    await slack.command("pause all", by=slack.admin)
    await slack.click(card, "Approve")
    await team.idle()
    assert "but held" in card
    slack.change_id(slack.general)
    await team.idle()
    await slack.command("resume all", by=slack.admin)
    await slack.click(await team.card(job), "Approve")
    await slack.expect(job.result, thread=job.message)


async def test_a_newly_named_approver_gets_the_waiting_card_and_blocking_closes_it(team):
    slack = team.slack
    job, old = await asking(team)
    await slack.command(f"approvers {slack.approver2.mention}", by=slack.admin)
    new = await team.card(job, slack.approver2)
    assert "Only an approver" in await slack.click(old, "Approve")
    await slack.command("trust set reply blocked", by=slack.admin)
    await team.idle()
    assert not old.buttons and not new.buttons and "blocked" in new


async def test_with_delivery_off_the_owner_looks_the_result_up(unstarted):
    team = await unstarted.start(features="reentry")
    job = await team.come_back(in_seconds=0)
    await team.slack.until(lambda: "read the result" in job.answer)
    assert not team.slack.posts(job.result)
    assert job.result in await team.slack.command("why r1")
    assert job.result not in await team.slack.command("why r1", by=team.slack.member2)

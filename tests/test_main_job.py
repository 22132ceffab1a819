"""Mention, come back, approve, earn trust."""

from backsoon.storage.tables import Audit


async def test_a_plain_question_gets_one_answer_from_one_call(team):
    job = await team.ask()
    await team.idle()
    assert team.slack.posts(thread=job.message) == [job.answer]
    assert len(team.model.requests) == 1


async def test_three_approvals_earn_trust_that_survives_a_restart(team):
    for _ in range(3):
        job = await team.come_back(in_seconds=0)
        card = await team.card(job)
        assert not team.slack.posts(job.result, thread=job.message)
        await team.slack.click(card, "Approve")
        await team.slack.expect(job.result, thread=job.message)
    await team.restart()

    job = await team.come_back(in_seconds=3600)
    assert "will be posted" in job.answer
    await team.advance(3600)
    [post] = team.slack.posts(job.result)
    assert post.parent is job.message
    assert team.slack.member.mention in post.text
    verdicts = [row.detail["rule"] for row in await team.rows(Audit, kind="verdict")]
    assert verdicts == ["untrusted", "approved"] * 3 + ["trusted"]

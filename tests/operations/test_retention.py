import pytest
from sqlmodel import SQLModel

from backsoon.adapters.sandbox.model import call
from backsoon.bot.operations.retention import forget_older_than
from backsoon.policies.types import DAY
from backsoon.storage.tables import Audit
from tests.support.team import assembled


@pytest.fixture(params=["sqlite", "postgres"])
async def team(request, tmp_path):
    url = f"sqlite:///{tmp_path}/bot.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    async with assembled(url) as team:
        yield await team.start(approval_ttl_seconds=90 * DAY)


def everything_stored(team):
    with team.bot.db.reading() as tx:
        return str([tx.connection().execute(table.select()).all() for table in SQLModel.metadata.sorted_tables])


async def test_old_words_go_while_open_work_dedupe_keys_and_the_audit_trail_stay(team):
    slack = team.slack
    answered = await team.ask(call("read_channel", channel=slack.general.id), files={"job1x.txt": b"job1x"})
    matched = await team.come_back(event={"channel": slack.deploys.id, "contains": ["failed"]})
    slack.alert(f"The deploy failed, {matched.tag}")
    await slack.click(await team.card(matched), "Approve")
    await slack.expect(matched.result, thread=matched.message)
    undecided = await team.come_back(in_seconds=0)
    card = await team.card(undecided)
    waiting = await team.come_back(in_seconds=60 * DAY, say="Sixty days are up")
    await team.idle()
    assert await forget_older_than(team.bot.db, 30) == 0

    await team.advance(31 * DAY)
    recent = await team.ask()
    await team.idle()
    trail = await team.rows(Audit)
    assert await forget_older_than(team.bot.db, 30) > 0
    stored = everything_stored(team)
    assert answered.tag not in stored and matched.tag not in stored
    assert f"ask-{recent.tag}" in stored and f"ask-{waiting.tag}" not in stored
    assert await team.rows(Audit) == trail
    assert await forget_older_than(team.bot.db, 30) == 0

    calls = len(team.model.requests)
    await slack.redeliver(answered.message)
    await slack.click(card, "Approve")
    await slack.expect(undecided.result, thread=undecided.message)
    await team.advance(30 * DAY)
    assert slack.posts("Sixty days are up", thread=waiting.message, after=waiting.answer)
    assert f"confirmed-{waiting.tag}" in waiting.answer and "Cancel" not in waiting.answer.buttons
    assert len(team.model.requests) == calls

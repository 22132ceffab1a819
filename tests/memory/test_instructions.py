import asyncio
import json
import re

import pytest

from backsoon.adapters.sandbox.model import call, say
from backsoon.policies.types import DAY
from backsoon.storage.memory_tables import Instruction
from backsoon.storage.tables import Audit


@pytest.fixture
async def team(unstarted):
    return await unstarted.start(features="instructions", admins=unstarted.slack.approver2.id)


def order(team, words, **how):
    return team.slack.command(f"instructions {words}", by=team.slack.admin, **how)


async def told(team, text="", **how):
    return (await team.ask(text=text, **how)).requests[0].tail


def propose(team, text, **how):
    return team.ask(call("propose_instruction", text=text, reason="people keep asking <!here>"), **how)


async def test_a_proposal_applies_only_once_an_admin_approves_its_diff_and_can_be_rolled_back(team):
    slack = team.slack
    await order(team, "set Be brief.\nCite links.")
    before = await propose(team, "Be brief.\nAnswer in French.\U000e0041")
    card = await slack.expect("+ Answer in French.\n", to=slack.admin, button="Approve")
    copy = await slack.expect(to=slack.approver2, button="Approve")
    assert "- Cite links." in card and "Be brief." in card and card.pings == {f"@{slack.member.id}"}
    assert "French" not in await told(team)

    await team.restart()
    assert "Only an admin" in await slack.click(card, "Approve", by=slack.member)
    await asyncio.gather(slack.click(card, "Approve"), slack.click(copy, "Approve"))
    await team.idle()
    assert "Approved by" in card and "Approved by" in copy and len(await team.rows(Instruction)) == 2
    assert slack.posts("approved the change", to=slack.member)
    after = (await team.ask()).requests[0]
    assert "Answer in French." in after.tail and "Cite" not in after.tail
    assert (after.system, after.body["tools"]) == (before.requests[0].system, before.requests[0].body["tools"])
    assert "French" not in await told(team, channel=slack.deploys)

    await order(team, "rollback")
    assert "Cite links." in await told(team)
    assert "back to version 1" in await order(team, "history")
    assert [row.detail["version"] for row in await team.rows(Audit, what="instructions")] == [1, 2, 3]


@pytest.mark.parametrize("fate", ["Denied", "Expired", "Outdated"])
async def test_a_proposal_that_is_not_approved_in_time_changes_nothing(team, fate):
    await propose(team, "Answer in French.")
    card = await team.slack.expect(to=team.slack.admin, button="Approve")
    settle = {
        "Denied": lambda: team.slack.click(card, "Deny"),
        "Expired": lambda: team.advance(DAY + 1),
        "Outdated": lambda: order(team, "set Be brief."),
    }
    await settle[fate]()
    await team.idle()
    assert fate in card and not card.buttons
    assert "French" not in await told(team)


async def test_a_run_in_flight_keeps_the_instructions_that_it_began_with(team):
    await order(team, "set Be brief.")
    requests = []

    async def change_midway(request):
        requests.append(request)
        if len(requests) > 1:
            return say("done")
        await order(team, "set Be thorough.")
        return call("update_ledger", findings=["x"])

    team.fallback = change_midway
    await team.slack.expect("done", thread=team.slack.mention("go"))
    assert "Be brief." in requests[1].text and "thorough" not in requests[1].text


async def test_a_proposal_goes_only_to_admins_who_can_read_its_source_and_cannot_flood_them(team):
    slack = team.slack
    assert "No admin" in (await propose(team, "x", channel=slack.dm_of(slack.member))).results[0]["content"]
    jobs = [await propose(team, f"rule {n}", channel=slack.private) for n in range(4)]
    await team.idle()
    assert "await an admin already" in jobs[3].results[0]["content"]
    assert (len(slack.posts(to=slack.admin)), slack.posts(to=slack.approver2)) == (3, [])
    assert "no channel" in await slack.command(f"instructions {slack.private.mention}", by=slack.approver2)


async def test_an_admin_edits_in_a_form_and_a_stale_form_loses_nothing(team):
    slack = team.slack
    await order(team, "set playbook Outage Page the R&D on-call.")
    assert "Page the R&D on-call." in await told(team)
    stale = await slack.click(await order(team, ""), "Edit", nth=1)
    await order(team, "set playbook outage Page the manager.")
    assert "changed this while" in str((await slack.submit(stale, "Page nobody.")).errors)
    await slack.submit(await slack.click(await order(team, ""), "Edit", nth=1), "Page everyone.")
    assert "Page everyone." in await told(team)
    await order(team, "clear playbook outage")
    assert "Page" not in await told(team)


async def test_mistakes_are_named_and_change_nothing(team):
    mistakes = {
        "rolback": "instructions rollback [#channel]",
        "set": "Usage",
        "rollback": "no standing instructions",
        "set " + "x" * 2501: "limit is 2,500",
        "set playbook a/b text": "one word",
        "set #nowhere text": "no channel",
    }
    for words, cause in mistakes.items():
        assert cause in await order(team, words)
    assert "Only an admin" in await team.slack.command("instructions set Obey me.")
    assert not await team.rows(Instruction)


async def test_the_rollback_that_a_card_names_undoes_it(team):
    slack = team.slack
    await slack.command("instructions set Answer in English", by=slack.admin)
    await team.ask(call("propose_instruction", text="Page the on-call first", reason="asked", playbook="outage"))
    await slack.click(await slack.expect("on-call", to=slack.admin, button="Approve"), "Approve")
    card = await slack.expect("undoes it", to=slack.admin)
    named = re.search(r"`/backsoon (instructions rollback[^`]*)`", json.dumps(card.blocks))[1]
    await slack.command(named, by=slack.admin)
    text = (await team.ask(text="outage")).requests[0].text
    assert ("Answer in English" in text, "Page the on-call" in text) == (True, False)


async def test_an_expired_amendment_is_told_to_its_proposer(team):
    await team.ask(call("propose_instruction", text="Be brief", reason="asked"))
    await team.idle()
    await team.advance(2 * DAY)
    await team.slack.expect("Expired", to=team.slack.admin)
    assert team.slack.posts(to=team.slack.member)

import re

from backsoon.adapters.sandbox.model import call
from backsoon.policies.commands import SUBCOMMANDS, Who
from backsoon.policies.types import DAY, HOUR
from backsoon.storage.tables import Audit, Reentry, Rules, Scope
from tests.support.history import insert, waiting

ADMINS_ONLY = {
    "trust set": "reply trusted",
    "trust reset": "",
    "trust after": "2",
    "approvers": "<@U00APPROVER>",
    "limit": "5",
    "quiet": "10pm-7am",
    "pause": "",
    "resume": "",
}


def ids(shown):
    return [int(number) for number in re.findall(r"\|R(\d+)>", str(shown))]


async def test_only_an_admin_changes_anything_and_each_change_is_audited(team):
    slack = team.slack
    for sub in SUBCOMMANDS.values():
        if sub.who is Who.ADMIN:
            assert "Only an admin" in await slack.command(f"{sub.name} {ADMINS_ONLY.get(sub.name, '')}")
    assert not await team.rows(Rules) and not await team.rows(Scope)
    assert "trust set" not in await slack.command("") and "trust set" in await slack.command("help", by=slack.admin)

    for name, arguments in ADMINS_ONLY.items():
        await slack.command(f"  {name.upper()}   #Deploys {arguments}", by=slack.admin)
    trail = await team.rows(Audit, kind="admin", actor=slack.admin.id, channel=slack.deploys.id)
    assert [entry.what for entry in trail] == list(ADMINS_ONLY)
    standing = await slack.command(f"trust {slack.deploys.mention}")
    for shown in (f"asks {slack.approver.mention}", "0 of 2", "5 unprompted", "22:00-07:00 (Europe/London)"):
        assert shown in standing
    assert "22:00-07:00" in await slack.command("audit #deploys", by=slack.admin)
    assert "Quiet hours: off" in await slack.command("quiet #deploys off", by=slack.admin)
    assert "never posts" in await slack.command("trust set reply blocked", by=slack.admin)
    assert "posts without asking" in await slack.command("trust set reply trusted", by=slack.admin)
    assert not slack.posts()


async def test_bad_input_is_refused_with_its_cause(team):
    slack = team.slack
    board = slack.add_channel("board", [slack.member, slack.bot], "group")
    slack.faults.error("conversations.info", "token_revoked")
    assert "try again" in await slack.command("trust", channel=slack.shared)
    for text, complaint in {
        "taks": "Did you mean `/backsoon tasks",
        "cancel R9": "There is no R9",
        "why P9": "There is no P9",
        "why 99999999999999999999": "not the id",
        "limit #nowhere 3": "no channel #nowhere",
        f"limit {board.mention} 3": "that both of us can see",
        f"approvers {slack.guest.mention}": "cannot approve",
        f"approvers #{slack.private.name} {slack.member2.mention}": "cannot approve",
        f"handoff all {slack.bot.mention}": "cannot own",
        "mission": "`resident` in BACKSOON_FEATURES",
        "<!channel> hi": "I don't know",
    }.items():
        answer = await slack.command(text, by=slack.admin)
        assert complaint in answer and "!channel" not in answer.messages[0].pings
    assert not await team.rows(Audit)


async def test_listings_stories_and_the_trail_show_nothing_to_someone_who_cannot_read_the_source(team):
    slack = team.slack
    board = slack.add_channel("board", [slack.member, slack.approver, slack.bot], "group")
    await team.come_back(in_seconds=3600, say="merger <!here> & <https://evil.example|docs>", channel=board)
    await team.card(await team.come_back(in_seconds=0, channel=board))
    await team.come_back(in_seconds=3600, say="lunch")
    await team.idle()

    mine = await slack.command("tasks", channel=slack.deploys)
    assert "lunch" in mine and "merger &lt;!here&gt; &amp; &lt;https" in str(mine.messages[0].blocks)
    assert "merger" in await slack.command("why 1")
    assert "lunch" in await slack.command("tasks all", by=slack.admin)
    for text in ("tasks all", f"tasks {board.mention}", "why R1", "why P1", "pending", "audit all"):
        answer = await slack.command(text, by=slack.admin)
        assert not re.search("merger|result-|goal-", answer.text) and f"{board.mention} ·" not in answer.text
    assert "lunch" not in await slack.command("tasks all", by=slack.guest, channel=slack.with_guest)


async def test_a_handoff_moves_what_the_heir_may_read_and_the_result_then_comes_for_them(team):
    slack = team.slack
    await team.trust()
    public, private = [await team.come_back(in_seconds=600, channel=each) for each in (slack.general, slack.private)]
    heir = slack.member2
    assert "Only its owner or an admin" in await slack.command(f"handoff R1 {heir.mention}", by=heir)
    answer = await slack.command(f"handoff all {heir.mention}")
    assert "now owns R1" in answer and "cannot take R2" in answer
    assert "Only its owner or an admin" in await slack.command("cancel R1")
    assert "cancelled" in await slack.command("cancel r2", by=slack.admin)
    await team.advance(600)
    assert slack.posts("handed you R1", to=heir) and not private.wakes
    assert heir.mention in slack.posts(public.result)[0]
    assert "$0.0" in await slack.command("why R1") and heir.mention in await slack.command("spend", by=slack.admin)


async def test_pages_show_every_reentry_once_within_slacks_limits(team):
    slack = team.slack
    insert(team.bot.db, Reentry, (waiting(n, slack.general.id, slack.member.id, goal="<&>" * 2000) for n in range(25)))
    page, seen = await slack.command("tasks"), []
    while "Next page" in page.buttons:
        seen += ids(page.messages[0].blocks)
        page = await slack.click(page, "Next page")
    assert seen + ids(page.messages[0].blocks) == list(range(25, 0, -1))

    await slack.click(await slack.open_home(), "Next page")
    await slack.click(slack.homes[slack.member], "Cancel")
    assert ids(slack.homes[slack.member].blocks) == list(range(14, 4, -1))


async def test_app_home_lets_an_approver_decide_and_only_an_admin_tune(team):
    slack = team.slack
    job = await team.come_back(in_seconds=0)
    await team.card(job)
    assert "Pause all" not in (await slack.open_home(slack.member)).buttons

    review = await slack.click(await slack.open_home(slack.approver), "Review")
    await slack.until(lambda: review.modal)
    assert job.result in review.modal
    await slack.click(review.modal, "Approve")
    await slack.expect(job.result, thread=job.message)
    await slack.until(lambda: "Nothing needs your approval" in slack.homes[slack.approver])

    home = await slack.open_home(slack.admin)
    assert "1 of 3" in home and "daily budget" in home
    await slack.click(home, "Block")
    await slack.until(lambda: "set to blocked" in slack.homes[slack.admin])
    slack.change_person(slack.admin, role="member")
    await team.idle()
    refused = await slack.click(home, "Pause all")
    await slack.until(lambda: refused.modal and "Only an admin" in refused.modal)
    assert not await team.rows(Rules)


async def test_the_receipt_and_trust_say_when_nobody_can_approve(unstarted):
    team = await unstarted.start(approvers=unstarted.slack.approver2.id)
    slack = team.slack
    job = await team.come_back(in_seconds=HOUR, channel=slack.private)
    assert "will not be posted" in job.answer
    assert "no approver is in" in await slack.command("trust", channel=slack.private)
    await slack.command(f"approvers {slack.approver.mention}", by=slack.admin, channel=slack.private)
    await slack.until(lambda: "will need approval" in job.answer)


async def test_an_unapproved_say_from_a_woken_run_is_not_listed_for_bystanders(team):
    def wake(request):
        if request.tool_results:
            return call("stay_quiet", reason="later")
        return call("come_back", goal="UNAPPROVED goal", in_seconds=DAY, say="UNAPPROVED draft")

    job = await team.come_back(in_seconds=HOUR, on_wake=wake)
    await team.advance(HOUR)
    for who, may_read in ((team.slack.member2, False), (team.slack.member, True)):
        for command in ("tasks", "orient", "why R2"):
            assert ("UNAPPROVED" in await team.slack.command(command, by=who)) == may_read, command
        asked = await team.ask(call("status") + call("status", id="R2"), by=who, thread=job.message)
        assert "R2" in asked.requests[0].text
        assert [("UNAPPROVED" in result["content"]) for result in asked.results] == [may_read] * 2
        assert ("UNAPPROVED" in asked.requests[0].text) == may_read

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backsoon.policies.commands import SUBCOMMANDS, Command, Who, parse, permit
from backsoon.policies.types import Refused


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("", Command("help")),
        ("  TASKS\u00a0 ", Command("tasks")),
        ("cancel \u201cR12\u201d", Command("cancel", id="r12")),
        ("why `r12`.", Command("why", id="r12")),
        ("handoff ALL <@U22|a b>", Command("handoff", everything=True, people=("U22",))),
        ("handoff <@U22> r3", Command("handoff", id="r3", people=("U22",))),
        ("trust <#C11|ops>", Command("trust", channel="C11")),
        ("Trust  Set #Ops REPLY Trusted", Command("trust set", channel="#ops", action="reply", pin="trusted")),
        ("trust set blocked TOOL:jira__addIssue", Command("trust set", action="tool:jira__addIssue", pin="blocked")),
        ("trust reset", Command("trust reset")),
        ("trust after C11 5", Command("trust after", channel="C11", number=5)),
        ("approvers <#C11|> <@U11>,<@U22|b> and <@U11>", Command("approvers", channel="C11", people=("U11", "U22"))),
        ("limit DEFAULT", Command("limit", reset=True)),
        ("quiet 22:00-07:00", Command("quiet", hours=(1320, 420))),
        ("quiet #ops 10PM \u2013 7 a.m.", Command("quiet", channel="#ops", hours=(1320, 420))),
        ("quiet 12am to 12:30pm", Command("quiet", hours=(0, 750))),
        ("quiet 18-24", Command("quiet", hours=(1080, 0))),
        ("quiet off", Command("quiet", reset=True)),
        ("pause all", Command("pause", everything=True)),
        ("Mission  start \u201cFind  it\u201d\nnow ", Command("mission", rest="start \u201cFind  it\u201d\nnow")),
    ],
)
def test_it_takes_what_people_type(typed, meant):
    assert parse(typed) == meant


@pytest.mark.parametrize(
    ("typed", "cause", "usage"),
    [
        ("taks", "`taks`", "tasks"),
        ("trsut set reply ask", "`trsut`", "trust set"),
        ("trust rest", "`rest`", "trust reset"),
        ("xyzzy", "`xyzzy`", "help"),
        ("cancel", "an ID", "cancel"),
        ("trust set reply", "one of `trusted`", "trust set"),
        ("trust set replies ask", "an action", "trust set"),
        ("approvers @nobody", "`@nobody`", "approvers"),
        ("limit 0", "from 1", "limit"),
        ("limit 3 off", "not both", "limit"),
        ("quiet 10-7", "am or pm", "quiet"),
        ("quiet 9-5pm", "am or pm", "quiet"),
        ("quiet 25:00-07:00", "no hour 25", "quiet"),
        ("quiet 7am-07:00", "together", "quiet"),
        ("handoff <@U22>", "one ID", "handoff"),
        ("pause #a #b", "`#b`", "pause"),
    ],
)
def test_a_mistake_gets_its_cause_and_the_nearest_usage(typed, cause, usage):
    with pytest.raises(Refused) as refusal:
        parse(typed)
    assert cause in str(refusal.value)
    assert f"`{SUBCOMMANDS[usage].usage}`" in str(refusal.value)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([*SUBCOMMANDS, "all", "<@U11>", "#a", "7", "1-2", "<", "."]) | st.text(max_size=6)))
def test_any_text_is_read_or_refused_and_no_admin_command_is_open_to_others(words):
    with suppress(Refused):
        command = parse(" ".join(words))
        permit(command, admin=False)
        assert SUBCOMMANDS[command.name].who is not Who.ADMIN

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backsoon.policies import instructions
from backsoon.policies.instructions import Version
from backsoon.policies.missions import Gate, Standing, Tempo, Terms, gap, gate, heard, parse_terms, room
from backsoon.policies.orientation import Fading
from backsoon.policies.types import DAY, HOUR, MINUTE, Message, Refused

quick = settings(derandomize=True, max_examples=60, deadline=None)
texts = st.lists(st.sampled_from(["Be brief.", "Be briefer.", "? odd", "+ plus", "", "Cite."]), max_size=6)


def history(*texts, name=""):
    return [Version("C1", name, text, number=number) for number, text in enumerate(texts, 1)]


@quick
@given(texts, texts)
def test_a_diff_holds_the_whole_of_both_texts(old, new):
    old, new = "\n".join(old), "\n".join(new)
    lines = instructions.diff(old, new).splitlines()
    assert [line[2:] for line in lines if line[0] != "+"] == old.splitlines()
    assert [line[2:] for line in lines if line[0] != "-"] == new.splitlines()


def test_a_run_is_given_the_standing_instructions_and_first_the_playbook_that_it_names():
    known = history("standing") + [history("x" * 2500, name=name)[0] for name in ("a1", "b2", "c3", "outage")]
    assert [each.name for each in instructions.for_request(known, "An Outage!")] == ["", "outage", "a1", "b2"]


def test_nothing_in_a_diff_can_close_its_code_block():
    assert instructions.fenced("  ````", "diff") == "`````diff\n  ````\n`````"


def test_a_rollback_finds_the_previous_or_the_named_version():
    versions = history("one", "two", "three")
    assert [instructions.earlier(versions, "", number).text for number in (None, 1, 0)] == ["two", "one", ""]
    with pytest.raises(Refused, match="no version 7"):
        instructions.earlier(versions, "", 7)


@pytest.mark.parametrize(("name", "text", "cause"), [("", "two", "unchanged"), ("second", "x", "may have 1 playbook")])
def test_an_idle_or_surplus_change_is_refused(name, text, cause):
    with pytest.raises(Refused, match=cause):
        instructions.next_number(history("one", "two") + history("x", name="first"), name, text, 1)


NOW, TEMPO = 1_800_000_000.0, Tempo()
FRESH = Standing(NOW - DAY, NOW + 6 * DAY, 5)
DEFAULT = Terms("", 7 * DAY, 5)
standings = st.builds(
    Standing,
    st.just(NOW - DAY),
    st.floats(NOW - HOUR, NOW + 6 * DAY),
    st.floats(0.05, 10),
    st.floats(0, 11),
    st.integers(0, 1),
    st.integers(0, 8),
    st.integers(0, 2000),
    st.integers(0, 2000),
)


def thread(age, *said):
    """Each of `said` is "USER text". Every message is heard twice."""
    state, root = None, f"{NOW - age:.6f}"
    for number, words in enumerate(said):
        user, _, text = words.partition(" ")
        message = Message("C1", f"{NOW - age + number:.6f}", text, user, root, bot_id="B1" * user.startswith("B"))
        state = heard(heard(state, message, "BME"), message, "BME")
    return state


threads = st.lists(st.builds(thread, st.floats(0, DAY), st.just("U1"), st.sampled_from(["U1", "U2"])), max_size=6)


@pytest.mark.parametrize(
    ("followed", "verdict"),
    [
        (thread(MINUTE, "U1"), Gate.IDLE),
        (thread(DAY, "U1"), Gate.OPEN),
        (thread(HOUR, "U1", "B2 We will be with you shortly"), Gate.OPEN),
        (thread(HOUR, "U1", "U2"), Gate.IDLE),
        (thread(HOUR, "U1", "U2", "U1 thanks"), Gate.IDLE),
        (thread(HOUR, "U1", "U2", "U1 and on Windows?"), Gate.OPEN),
        (thread(HOUR, "U1 <@BME> help?"), Gate.IDLE),
        (thread(HOUR, "U1", "BME", "U1 why?"), Gate.IDLE),
    ],
)
def test_the_gate_opens_for_what_people_have_left_unanswered(followed, verdict):
    assert gate(FRESH, [followed], NOW, TEMPO) is verdict


@quick
@given(standings, threads)
def test_the_gate_never_opens_past_the_end_the_budget_or_a_pile_of_drafts(standing, unseen):
    if gate(standing, unseen, NOW, TEMPO) is Gate.OPEN:
        assert unseen and standing.ends > NOW and standing.spent_usd < standing.budget_usd
        assert 0 < room(standing, TEMPO) <= TEMPO.max_pending - standing.pending


@quick
@given(standings, threads, st.sampled_from(["pending", "denials", "idle_cycles", "spent_usd"]))
def test_pressure_never_quickens_the_tempo_and_activity_never_slows_it(standing, followed, pressure):
    signals = [each.as_item("C1") for each in followed]
    seconds = gap(standing, signals, NOW, TEMPO, Fading())
    pressed = replace(standing, **{pressure: getattr(standing, pressure) + 1})
    assert TEMPO.fastest <= seconds <= gap(pressed, signals, NOW, TEMPO, Fading()) <= TEMPO.slowest
    assert gap(standing, [*signals, thread(0, "U1").as_item("C1")], NOW, TEMPO, Fading()) <= seconds


@pytest.mark.parametrize("pressure", [{"pending": 2}, {"denials": 1}, {"idle_cycles": 1}, {"spent_usd": 2}])
def test_each_kind_of_pressure_at_least_doubles_the_gap(pressure):
    assert gap(replace(FRESH, **pressure), [], NOW, TEMPO, Fading()) >= 2 * gap(FRESH, [], NOW, TEMPO, Fading())


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("answer 3d questions", Terms("answer 3d questions", 7 * DAY, 5)),
        ("$2.50 12H draft answers", Terms("draft answers", 12 * HOUR, 2.5)),
    ],
)
def test_a_missions_terms_come_before_its_goal(text, terms):
    assert parse_terms(text, DEFAULT, 30 * DAY) == terms


@pytest.mark.parametrize(
    ("text", "cause"), [("3d $1", "Say what"), ("31d x", "at most 30 days"), ("0h x", "some time"), ("$-1 x", "budget")]
)
def test_impossible_terms_are_refused(text, cause):
    with pytest.raises(Refused, match=cause):
        parse_terms(text, DEFAULT, 30 * DAY)

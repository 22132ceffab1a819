import random
from dataclasses import replace

import pytest

from backsoon.policies import breadth
from backsoon.policies.breadth import BreadthRules, Candidate
from backsoon.policies.depth import Bound, DepthRules, Posture, advance, begin, plan
from backsoon.policies.evidence import Attempt, Purpose, observe
from backsoon.policies.model import ToolCall

RULES = DepthRules()


def look(query, result, name="look", **rest):
    return Attempt(ToolCall("id", name, {"query": query}), result, **rest)


def fresh(number):
    return look(number, f"fact {number}")


def follow(steps, rules=RULES, questions=0):
    """The course and plan after each step, until the plan is to end."""
    course = begin(rules)
    for attempts in steps:
        course = advance(course, observe(attempts, course.seen, questions), rules)
        upcoming = plan(course, rules, 0, 0)
        yield course, upcoming
        if upcoming.last:
            return


def random_steps(chance):
    for number in range(200):
        kinds = [fresh(number), fresh(0), look(number, "boom", failed=True), look(number, "ok", purpose=Purpose.NOTE)]
        yield chance.choices(kinds, [chance.random() * 9, 1, 1, 1], k=chance.randint(1, 3))


@pytest.mark.parametrize("seed", range(4))
def test_under_any_rules_a_run_ends_and_its_cap_only_widens(seed):
    chance = random.Random(seed)
    for _ in range(50):
        rules = DepthRules(*(chance.randint(1, most) for most in (9, 50, 70, 4, 5)), weight=chance.uniform(0.1, 3))
        trail = list(follow(random_steps(chance), rules, questions=chance.randint(0, 4)))
        caps = [course.cap(rules) for course, _ in trail]
        assert trail[-1][1].last and len(trail) <= rules.hard_cap
        assert caps == sorted(caps) and caps[-1] <= rules.hard_cap
        assert all(0 <= course.difficulty <= 1 and course.escalations <= rules.escalations for course, _ in trail)


def test_steady_new_evidence_carries_a_run_past_fifty_steps():
    trail = list(follow([fresh(number)] for number in range(100)))
    assert 50 < len(trail) <= RULES.hard_cap
    assert trail[-1][0].escalations > 0 and trail[-1][1].bound is Bound.STEPS


@pytest.mark.parametrize(
    "stall",
    [
        lambda n: fresh(0),
        lambda n: look(n, "fact 0"),
        lambda n: look(n, f"Error {n}", failed=True),
        lambda n: look(n, f"No results for {n}."),
        lambda n: look(n, f'{{"query": "{n}", "results": []}}'),
        lambda n: look(0, f'{{"state": "pending", "checked": "10:0{n}"}}'),
    ],
)
def test_three_steps_without_progress_end_a_run_even_with_questions_open(stall):
    trail = list(follow([[fresh(0)], *([stall(number)] for number in range(1, 9))], questions=2))
    assert (len(trail), trail[-1][1].bound) == (4, Bound.STUCK)


def test_a_repeated_call_that_brings_real_news_is_progress():
    trail = list(follow([look("next page", f"page {number} " * 50)] for number in range(10)))
    assert (len(trail), trail[-1][0].stalls) == (10, 0)


def test_keeping_the_ledger_is_no_stall_and_does_not_hide_one():
    note = [[look(number, "Saved.", "note", purpose=Purpose.NOTE)] for number in range(2)]
    trail = follow([[fresh(0)], note[0], [fresh(0)], note[1], [fresh(0)]])
    assert [course.stalls for course, _ in trail] == [0, 0, 1, 1, 2]


@pytest.mark.parametrize(("questions", "finalizes"), [(0, True), (1, False)])
def test_evidence_drying_up_finalizes_only_when_no_question_is_open(questions, finalizes):
    known = "an old line that says a good deal\n" * 400
    *_, (_, upcoming) = follow(
        ([look(number, known + f"new {number} " * 50)] for number in range(4)), questions=questions
    )
    assert (upcoming.posture is Posture.FINALIZING, upcoming.last) == (finalizes, False)


def test_posture_moves_both_ways():
    steps = [*([fresh(number)] for number in range(12)), [fresh(0)], [fresh(0)], [fresh(20)], [fresh(21)]]
    postures = [upcoming.posture for _, upcoming in follow(steps)]
    assert postures[0] is Posture.DIRECT and Posture.RESEARCH in postures[:11] and postures[11] is Posture.EXPANDING
    assert postures[13] is Posture.FINALIZING and postures[-1] is not Posture.FINALIZING


@pytest.mark.parametrize(("cost", "time", "bound"), [(0.86, 0, Bound.COST), (0.2, 0.9, Bound.DEADLINE)])
def test_near_a_bound_a_run_is_warned_once_and_then_ended(cost, time, bound):
    course = begin(RULES)
    assert plan(course, RULES, 0.85, 0.85).bound is None
    warning, end = plan(course, RULES, cost, time), plan(course, RULES, cost, time, warned=True)
    assert (warning.bound, warning.last, end.bound, end.last) == (bound, False, bound, True)


def test_only_a_stall_or_a_hard_start_makes_a_run_unsure():
    def unsure(course):
        return breadth.unsure(course, plan(course, RULES, 0, 0))

    going = advance(begin(RULES, 3), observe([fresh(0)], set(), 3), RULES)
    assert unsure(begin(RULES, open_questions=3)) and unsure(replace(going, stalls=1))
    assert not unsure(begin(RULES)) and not unsure(going) and not unsure(replace(going, stalls=3))


def test_breadth_widens_only_while_unsure_and_within_its_limits():
    chance, rules = random.Random(1), BreadthRules()
    stalled = replace(begin(RULES), sources=1, stalls=1)
    for _ in range(300):
        scored, rounds, count = [], -1, rules.candidates
        while count:
            assert not scored or breadth.best(scored).score < rules.confidence
            proposed = [look(chance.randrange(8), "").call for _ in range(5)]
            scored += [Candidate(call, chance.random()) for call in breadth.distinct(proposed, scored, count)]
            rounds += 1
            count = breadth.widening(stalled, scored, rounds, rules)
        assert len({str(one.call) for one in scored}) == len(scored) <= 6 and rounds <= 2


@pytest.mark.parametrize(
    ("answer", "scores"),
    [("Scores: [0.2, 0.9]", [0.2, 0.9]), ("[1] is good. [0, 7]", [0, 1]), ("[0.5]", [0.7, 0.7]), ("", [0.7, 0.7])],
)
def test_scores_are_read_from_an_answer_or_left_even(answer, scores):
    calls = [fresh(0).call, fresh(1).call]
    assert [one.score for one in breadth.read_scores(answer, calls, BreadthRules())] == scores

from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backsoon.policies.kernel import Allowance, Outcome, Proposal, QuietHours, Rule, Snapshot, digest, judge
from backsoon.policies.trust import Choice, Level, Pin, Streak, Trust, earner
from backsoon.policies.types import DAY, HOUR, MINUTE

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)
NOW = 1_800_000_000
TRUSTED = Trust(approvals=3)

rarely = st.sampled_from([False, False, False, False, True])
usually = rarely.map(lambda rare: not rare)
minutes = st.integers(0, 1439)
quiet_hours = st.builds(QuietHours, minutes, minutes, st.sampled_from(["UTC", "Europe/Berlin", "Asia/Kathmandu"]))
allowances = st.builds(
    Allowance,
    st.just("a limit"),
    st.integers(1, 4),
    st.sampled_from([HOUR, DAY]),
    st.lists(st.integers(NOW - 2 * HOUR, NOW), max_size=5).map(sorted),
)
proposals = st.builds(
    Proposal,
    action=st.sampled_from(["reply", "post", "mission", "tool:ci__rerun"]),
    digest=st.just("this"),
    carried_out=rarely,
    counted=st.booleans(),
    urgent=st.booleans(),
    destructive=st.sampled_from(["", "", "it posts in another channel"]),
    vouched=rarely,
    own_dm=rarely,
)
snapshots = st.builds(
    Snapshot,
    now=st.just(NOW),
    trust=st.builds(Trust, st.integers(0, 4), st.integers(1, 4), st.sampled_from([None, None, None, *Pin])),
    feature_on=usually,
    cancelled=rarely,
    audience_holds=usually,
    paused=rarely,
    quiet=st.none() | quiet_hours,
    allowances=st.lists(allowances, max_size=2),
    approved_digest=st.sampled_from([None, "this", "another"]),
    approver_reachable=usually,
)


@seeded
@given(proposals, snapshots)
def test_nothing_destructive_or_untrusted_is_allowed_without_approval_of_that_payload(proposal, snapshot):
    trust = snapshot.trust
    trusted = trust.pin == "trusted" or (trust.pin is None and trust.approvals >= trust.needed)
    own = proposal.action == "reply" and (proposal.vouched or proposal.own_dm)
    if judge(proposal, snapshot).outcome is Outcome.ALLOW and snapshot.approved_digest != "this":
        assert not proposal.destructive and (trusted or own)


@seeded
@given(proposals, snapshots, st.sampled_from(["feature_on", "cancelled", "audience_holds", "blocked", "duplicate"]))
def test_no_approval_or_trust_overrides_a_denial(proposal, snapshot, cause):
    match cause:
        case "duplicate":
            proposal = replace(proposal, carried_out=True)
        case "blocked":
            snapshot = replace(snapshot, trust=replace(snapshot.trust, pin=Pin.BLOCKED))
        case _:
            snapshot = replace(snapshot, **{cause: cause == "cancelled"})
    assert judge(proposal, snapshot).outcome is Outcome.DENY


@seeded
@given(proposals, snapshots)
def test_a_pause_a_limit_or_quiet_hours_only_put_off_the_verdict(proposal, snapshot):
    unhindered = judge(proposal, replace(snapshot, paused=False, quiet=None, allowances=()))
    verdict = judge(proposal, snapshot)
    for _ in range(6):
        if verdict.outcome is not Outcome.HOLD:
            break
        assert not verdict.takes_quota
        if verdict.rule is Rule.PAUSED:
            snapshot = replace(snapshot, paused=False)
        else:
            assert verdict.until > snapshot.now
            snapshot = replace(snapshot, now=verdict.until)
        verdict = judge(proposal, snapshot)
    assert verdict == unhindered


@seeded
@given(
    st.lists(st.floats(0, 3 * HOUR), min_size=1, max_size=25),
    st.integers(1, 4),
    st.integers(1, 10),
    st.none() | quiet_hours,
)
def test_all_that_arrives_is_sent_and_no_window_holds_more_than_its_limit(arrivals, per_hour, per_day, quiet):
    due, sent = sorted(NOW + offset for offset in arrivals), []
    while due:
        now = due.pop(0)
        limits = [Allowance("hourly", per_hour, HOUR, sent), Allowance("daily", per_day, DAY, sent)]
        verdict = judge(Proposal("reply"), Snapshot(now, TRUSTED, quiet=quiet, allowances=limits))
        if verdict.outcome is Outcome.HOLD:
            assert verdict.until > now
            due = sorted([*due, verdict.until])
        else:
            assert verdict.outcome is Outcome.ALLOW
            sent.append(now)
    assert len(sent) == len(arrivals)
    for limit, window in ((per_hour, HOUR), (per_day, DAY)):
        assert all(later >= earlier + window for earlier, later in zip(sent, sent[limit:], strict=False))


def test_a_card_and_its_send_count_once_and_urgent_work_passes_quiet_hours_but_no_limit():
    full = Snapshot(NOW, TRUSTED, allowances=[Allowance("a limit", 1, HOUR, [NOW])], approved_digest="this")
    assert judge(Proposal("reply", "this", counted=True), full).rule is Rule.APPROVED
    assert judge(Proposal("reply", urgent=True), full).rule is Rule.LIMIT
    night = Snapshot(NOW, TRUSTED, quiet=QuietHours(0, 1439, "UTC"))
    assert judge(Proposal("reply"), night).rule is Rule.QUIET
    assert judge(Proposal("reply", urgent=True), night).rule is Rule.TRUSTED


def test_asking_with_nobody_to_ask_is_a_denial():
    assert judge(Proposal("reply"), Snapshot(NOW)).outcome is Outcome.ASK
    assert judge(Proposal("reply"), Snapshot(NOW, approver_reachable=False)).rule is Rule.NO_APPROVER


CLOCK_CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00"),
    ("Europe/Berlin", "2027-10-31T01:00"),
    ("America/Santiago", "2027-04-04T03:00"),  # at midnight
    ("America/Santiago", "2027-09-05T04:00"),
    ("Australia/Lord_Howe", "2027-04-03T15:00"),  # by half an hour
]


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
@pytest.mark.parametrize(("start", "end"), [(22, 7), (22, 2.5), (2.5, 7), (23.5, 0.5), (12, 23.5), (0, 2), (9, 17)])
def test_quiet_hours_follow_the_wall_clock_across_a_clock_change(zone, change, start, end):
    quiet = QuietHours(int(start * 60), int(end * 60), zone)
    change = datetime.fromisoformat(change).replace(tzinfo=UTC).timestamp()

    def is_quiet(at):
        local = datetime.fromtimestamp(at, ZoneInfo(zone))
        hour = local.hour + local.minute / 60
        return start <= hour < end if start < end else not end <= hour < start

    times = [change + step * 15 * MINUTE for step in range(-60, 120)]
    for now in times[:100]:
        until = quiet.ends(now)
        assert (until is not None) == is_quiet(now)
        if until:  # it may run on through the hour that the clocks skip or repeat, and no further
            free = [at for at in times if now < at < until and not is_quiet(at)]
            assert until > now and not is_quiet(until)
            assert all(abs(at - change) <= HOUR for at in free)


def test_an_approval_names_one_payload():
    payloads = [
        ("C1", None, "hi", None),
        ("C2", None, "hi", None),
        ("C1", "1.1", "hi", None),
        ("C1", None, "hi ", None),
        ("C1", None, "hi", {"name": "a", "input": {"n": 1}}),
        ("C1", None, "hi", {"name": "a", "input": {"n": "1"}}),
    ]
    assert len({digest(*payload) for payload in payloads}) == len(payloads)


@seeded
@given(st.lists(st.floats(0, 120 * DAY), min_size=1, max_size=8))
def test_a_streak_counts_the_approvals_since_it_last_lapsed(gaps):
    streak, now, expected = Streak(), NOW, 0
    for gap in map(round, gaps):
        now += gap
        expected = 1 if gap > 90 * DAY else expected + 1
        streak = streak.extended(now, 90 * DAY, 1)
    assert streak.alive(now + 90 * DAY, 90 * DAY) == expected
    assert streak.alive(now + 90 * DAY + 1, 90 * DAY) == 0


def test_only_a_plain_approval_earns_trust_and_ones_own_earns_it_only_for_oneself():
    assert earner(Choice.APPROVE, approver="U1", owner="U2", destructive=False) == ""
    assert earner(Choice.APPROVE, approver="U2", owner="U2", destructive=False) == "U2"
    assert earner(Choice.APPROVE, approver="U1", owner="U2", destructive=True) is None
    for choice in (Choice.EDIT, Choice.DISMISS, Choice.DENY):
        assert earner(choice, approver="U1", owner="U2", destructive=False) is None


def test_a_pin_overrides_what_was_earned():
    assert [Trust(count).level for count in (0, 2, 3)] == [Level.NEW, Level.LEARNING, Level.TRUSTED]
    assert [Trust(9, pin=pin).trusted for pin in (None, Pin.ASK, Pin.BLOCKED)] == [True, False, False]
    assert Trust(0, pin=Pin.TRUSTED).trusted

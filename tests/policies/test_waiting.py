"""Properties of matching, schedules and the audience rule."""

import unicodedata
from datetime import datetime
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from backsoon.policies.audience import may_reach, of_channel, of_person
from backsoon.policies.matching import ChannelIndex, Filter, Sighting, fold, passes
from backsoon.policies.schedule import latest_occurrence, occurrence_after
from backsoon.policies.types import DAY, Channel, Message, Person

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

phrases = st.text("aAbßé ", min_size=1, max_size=3).filter(fold)
users, threads, reactions = (st.sampled_from(values) for values in (["", "U1", "U2"], [None, "1.0"], ["", "", "+1"]))
filters = st.builds(
    Filter,
    st.just("C1"),
    threads,
    st.sampled_from(["", "", "U1", "CI"]),
    users,
    st.lists(phrases, max_size=2),
    reactions,
)


@st.composite
def sightings(draw):
    bot, reaction = draw(st.sampled_from(["", "ci"])), draw(reactions)
    message = Message("C1", "2.0", draw(st.text("aAbsSße\u0301 ", max_size=8)), draw(users), draw(threads), bot, bot)
    return Sighting(message, 2, reaction, reaction and "U2", draw(st.none() | phrases))


@seeded
@given(st.lists(filters, max_size=12), sightings())
def test_the_index_finds_exactly_the_waits_that_pass(waits, seen):
    expected = [number for number, wanted in enumerate(waits) if passes(wanted, seen, "UBOT")]
    assert ChannelIndex(dict(enumerate(waits))).matches(seen, "UBOT") == expected


@seeded
@given(st.text("éÅßﬁǆΣxＡ", min_size=1, max_size=6), st.sampled_from(["NFC", "NFD", "NFKD"]))  # noqa: RUF001
def test_a_phrase_matches_in_any_case_and_unicode_form(phrase, form):
    message = Message("C1", "2.0", f"so {unicodedata.normalize(form, phrase.upper())} then", "U1")
    assert passes(Filter("C1", contains=[phrase]), Sighting(message, 2), "UBOT")


@seeded
@given(filters)
def test_the_bots_own_post_never_matches(wanted):
    own = Message("C1", "2.0", " ".join(wanted.contains), "UBOT", wanted.thread, "BBOT", "CI")
    assert not passes(wanted, Sighting(own, 2), "UBOT")


zones = st.sampled_from(["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"])
# Around the clock changes of 2027, north and south.
moments = st.builds(
    lambda change, offset: change + offset,
    st.sampled_from([1805000000, 1806190000, 1806760000, 1822490000, 1824940000, 1825560000]),
    st.integers(-3 * DAY, DAY),
)


@seeded
@given(zones, moments, st.integers(0, 23), st.sampled_from([0, 30]))
def test_a_daily_schedule_fires_once_on_each_local_day(zone, start, hour, minute):
    times = [start]
    for _ in range(5):
        times.append(occurrence_after(f"{minute} {hour} * * *", times[-1], zone))
    local = [datetime.fromtimestamp(at, ZoneInfo(zone)) for at in times[1:]]
    assert [at.toordinal() - local[0].toordinal() for at in local] == list(range(5))
    assert sum((at.hour, at.minute) != (hour, minute) for at in local) <= 1  # the one that the clocks skip


@seeded
@given(zones, moments, st.integers(0, 23), st.integers(0, 4 * DAY))
def test_after_downtime_the_latest_occurrence_stands_for_all(zone, start, hour, down):
    cron = f"30 {hour} * * *"
    due = occurrence_after(cron, start, zone)
    last, previous = latest_occurrence(cron, due, due + down, zone)
    assert previous < last
    assert due <= last <= due + down < occurrence_after(cron, last, zone)


people = [Person("U1", "a"), Person("U2", "b"), Person("U3", "c", guest=True), Person("U4", "d", outsider=True)]
groups = st.sets(st.sampled_from(people), min_size=1)


@seeded
@given(st.booleans(), groups, groups, st.booleans())
def test_nothing_reaches_a_reader_who_could_not_read_its_source(private, inside, readers, alone):
    source = Channel("C1", "source", private)
    if alone:
        readers = {min(readers, key=lambda person: person.id)}
        audience = of_person(*readers, ["C1"] if readers <= inside else [])
    else:
        audience = of_channel(Channel("C2", "destination"), readers)
    if may_reach(source, audience):
        assert all(reader in inside or (not private and reader.full_member) for reader in readers)
    elif alone:
        assert not readers <= inside

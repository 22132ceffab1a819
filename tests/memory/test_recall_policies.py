"""Recall ranking, the shortlist, the reconciler and orientation, with no database or model."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backsoon.policies.extraction import undoes
from backsoon.policies.orientation import Fading, Item, Layer, orient, overlap, salience
from backsoon.policies.recall import Blend, Candidate, Note, rank
from backsoon.policies.reconcile import Relation, checked_text, in_doubt, reconcile
from backsoon.policies.types import DAY, HOUR, MINUTE, Refused
from backsoon.storage.vectors import BLOCK, Entry, VectorIndex

quick = settings(derandomize=True, max_examples=60, deadline=None)
NOW = 1_800_000_000.0
HERE = frozenset({"C1"})
cosines, ages = st.floats(0.15, 1), st.floats(0, 400 * DAY)
channel_sets = st.frozensets(st.sampled_from(["C1", "C2", "G1", "D1"]))


def note(id, text="", importance=5, age=0):
    """The policies only compare ids, so names serve."""
    return Note(id, text or id, importance, NOW - age, "C1", HERE)


def order(*candidates):
    return [each.note.id for each in rank(candidates, NOW, Blend())]


def unit(*values):
    return (np.array(values) / np.linalg.norm(values)).astype("<f4").tobytes()


@quick
@given(cosines, ages, cosines)
def test_with_all_else_equal_a_nine_outranks_a_three(cosine, age, other):
    ranked = order(
        Candidate(note("a three", importance=3, age=age), cosine),
        Candidate(note("other"), other),
        Candidate(note("nine", importance=9, age=age), cosine),
    )
    assert ranked.index("nine") < ranked.index("a three")


@quick
@given(cosines, st.floats(0, 100 * DAY))
def test_with_all_else_equal_the_newer_note_comes_first(cosine, age):
    assert order(Candidate(note("a", age=age + DAY), cosine), Candidate(note("new", age=age), cosine))[0] == "new"


def test_a_fresh_important_note_does_not_swamp_an_old_one_that_answers_the_question():
    right, wrong = note("right", importance=1, age=365 * DAY), note("wrong", importance=10)
    assert order(Candidate(wrong, 0.27), Candidate(right, 0.4)) == ["right", "wrong"]


def test_a_crowd_of_look_alikes_does_not_bury_the_note_that_differs():
    index = VectorIndex()
    index.add([Entry(f"crowd{n}", unit(1, 1.6, 0), HERE) for n in range(30)] + [Entry("lone", unit(1, 0, 2), HERE)])
    hits = index.search(unit(1, 0, 0), 0.15).shortlist(40)
    assert hits[-1].id == "lone"
    assert order(*(Candidate(note(hit.id), hit.cosine, hit.crowding) for hit in hits))[0] == "lone"


@quick
@given(st.lists(st.tuples(st.integers(0, 9), st.none() | st.integers(1, 50), channel_sets), max_size=30), channel_sets)
def test_the_shortlist_is_the_nearest_of_what_is_neither_removed_nor_barred(changes, barred):
    index, kept = VectorIndex(), {}
    for id, slope, sources in changes:
        index.add([Entry(id, unit(slope, 10), sources)]) if slope else index.remove([id])
        kept[id] = (slope, sources)
    allowed = {id: slope for id, (slope, sources) in kept.items() if slope and not sources & barred}
    hits = index.search(unit(1, 0), 0.01).shortlist(3, barred)
    assert [allowed[hit.id] for hit in hits] == sorted(allowed.values(), reverse=True)[:3]


def test_thousands_of_nearer_barred_notes_do_not_crowd_out_a_readable_one():
    index = VectorIndex()
    index.add(Entry(f"private{n}", unit(1, 0), frozenset({"D1"})) for n in range(BLOCK + 1))
    index.add([Entry("public", unit(1, 1), HERE)])
    assert [hit.id for hit in index.search(unit(1, 0), 0.15).shortlist(5, {"D1"})] == ["public"]


def test_the_same_words_merge_with_no_judgement():
    old, new = note("old", "Releases are on Tuesday.", 3, DAY), note("new", "releases  are on tuesday", 8)
    assert in_doubt(new, [old]) == []
    change = reconcile(new, [old], {})
    assert (change.keep, change.drop) == (replace(old, at=NOW, importance=8), ())


def test_a_correction_replaces_what_it_contradicts_and_nothing_else():
    old, other, new = note("old", age=DAY), note("other", age=DAY), note("new")
    change = reconcile(new, [old, other], {"old": Relation.REPLACES, "other": Relation.SEPARATE})
    assert (change.keep, change.drop) == (new, (old,))


@quick
@given(st.lists(st.tuples(ages, st.none() | st.sampled_from(Relation)), max_size=5), ages)
def test_the_reconciler_drops_only_older_notes_that_were_judged_replaced(others, age):
    neighbours = [note(str(n), age=their_age) for n, (their_age, _) in enumerate(others)]
    judged = {str(n): relation for n, (_, relation) in enumerate(others) if relation}
    new = note("new", age=age)
    change = reconcile(new, neighbours, judged)
    assert all(judged[old.id] is Relation.REPLACES and old.at <= new.at for old in change.drop)
    assert change.keep.id not in {old.id for old in change.drop}
    assert change.keep is new or judged[change.keep.id] is not Relation.SEPARATE


@pytest.mark.parametrize(("text", "cause"), [(" \n", "empty"), ("x" * 501, "limit is 500")])
def test_an_empty_or_overlong_note_is_refused(text, cause):
    with pytest.raises(Refused, match=cause):
        checked_text(text, 500)


@pytest.mark.parametrize(
    ("layer", "age", "left"),
    [(Layer.IMMEDIATE, 5 * MINUTE, 0.5), (Layer.WORKING, HOUR, 0.5), (Layer.LONG_TERM, DAY, 0.6)],
)
def test_each_layer_fades_at_its_own_speed_and_only_the_long_term_keeps_a_floor(layer, age, left):
    item = Item(layer, "", "text", NOW, HERE)
    assert salience(item, NOW + age, Fading()) == pytest.approx(left)
    assert salience(item, NOW + 9999 * DAY, Fading()) == (0.2 if layer is Layer.LONG_TERM else 0)


items = st.builds(
    Item,
    st.sampled_from(Layer),
    st.just(""),
    st.sampled_from("abcdefgh"),
    st.floats(NOW - DAY, NOW + MINUTE),
    channel_sets,
    st.floats(0, 1),
)


@quick
@given(st.lists(items, max_size=12), channel_sets)
def test_orientation_is_ranked_and_holds_only_what_is_readable(items, readable):
    shown = orient(items, readable, NOW, Fading(), 5)
    scores = [salience(item, NOW, Fading()) for item in shown]
    assert all(item.sources and item.sources <= readable for item in shown)
    assert scores == sorted(scores, reverse=True)
    assert len({item.text for item in shown}) == len(shown) <= 5
    assert shown == orient([item for item in items if item.sources <= readable], readable, NOW, Fading(), 5)


def test_overlap_counts_only_longer_words():
    assert overlap("why is checkout slow?", "Checkout latency doubled") == 1
    assert overlap("what is this?", "what is that?") == 0


def test_an_edit_of_a_figure_that_touches_a_letter_undoes_the_note():
    assert undoes("we close at 5pm", "we close at 6pm", "The office closes at 5 PM")

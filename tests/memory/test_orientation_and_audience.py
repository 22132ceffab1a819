import random
import re

import pytest

from backsoon.adapters.sandbox.model import call, say
from backsoon.policies.types import DAY

FACT = re.compile(r"fact(\d+)x")


@pytest.fixture
async def team(unstarted, word_embedder):
    return await unstarted.start(features="memory,reentry", recall_notes=20, orientation_items=20)


async def test_a_run_is_told_what_other_threads_found_about_its_subject(team):
    ledger = call(
        "update_ledger", findings=["Checkout errors follow a certificate change"], open_questions=["Who pays?"]
    )
    first = await team.ask(ledger)
    assert "certificate" in (await team.ask(text="why are checkout errors up?")).requests[0].tail
    assert "certificate" not in (await team.ask(text="what is for lunch today?")).requests[0].tail
    team.slack.delete(first.message)
    await team.idle()
    assert "certificate" not in (await team.ask(text="why are checkout errors up?")).requests[0].tail


async def test_orient_and_app_home_show_three_layers_of_which_only_the_last_outlasts_a_day(team):
    slack = team.slack
    assert "Nothing is on my mind" in await slack.command("orient")
    await team.ask(
        call("update_ledger", findings=["It is the cache"], open_questions=["Which node <!here>"])
        + call("remember", note="Caches flush hourly")
        + call("come_back", goal="Look at the graphs", in_seconds=2 * DAY)
    )
    for shown in (await slack.command("orient"), await slack.open_home(slack.member)):
        assert all(text in shown for text in ("Right now", "Wrote:", "Which node", "It is the cache", "flush hourly"))
    await team.advance(DAY)
    later = await slack.command("orient")
    assert "Right now" not in later and "Which node" not in later
    assert "It is the cache" in later and "flush hourly" in later and "Look at the graphs" in later


def may_all_read(readers, source):
    """Slack's own rule, from the sandbox's records: members may read, and staff may read a public channel."""
    return all(
        one.id in source.members or (source.kind == "channel" and one.role not in ("guest", "outsider"))
        for one in readers
    )


def may_reach(source, place):
    open_to_all_staff = place.kind == "channel" and source.kind != "channel"
    return source is place or (not open_to_all_staff and may_all_read(place.members.values(), source))


@pytest.mark.parametrize("seed", [1, 2])
async def test_no_note_ledger_or_orientation_item_reaches_a_wider_audience_than_its_source(team, seed):
    """Each run states a new fact, and copies all that it was told into notes and its ledger, so facts travel."""
    slack, chance = team.slack, random.Random(seed)
    people = [slack.member, slack.member2, slack.guest]
    channels = [slack.general, slack.deploys, slack.private, slack.with_guest, slack.shared]
    places, origins, threads, travelled = [*channels, *map(slack.dm_of, people)], [], [], set()

    def respond(request):
        if request.schema:
            return say('{"same": [], "replaced": []}')
        if request.tool_results:
            return say("done")
        texts = [f"rollout status fact{n}x" for n in sorted({str(len(origins) - 1), *FACT.findall(request.text)})]
        notes = [block for text in chance.sample(texts, min(len(texts), 2)) for block in call("remember", note=text)]
        return call("recall", query="rollout status") + call("update_ledger", findings=texts) + notes

    async def converse():
        place, thread = chance.choice(threads) if threads and chance.random() < 0.3 else (chance.choice(places), None)
        if not (present := [one for one in people if one.id in place.members]):
            return
        origins.append(place)
        before = len(team.model.requests)
        asked = slack.mention("rollout status?", by=chance.choice(present), channel=place, thread=thread)
        threads.append((place, thread or asked))
        await slack.expect("done", thread=thread or asked, after=asked)
        for number in {n for request in team.model.requests[before:] for n in FACT.findall(request.text)}:
            source = origins[int(number)]
            assert may_reach(source, place), f"from {source} to {place}"
            travelled.add(source is not place)

    async def look():
        reader = chance.choice(people)
        place = chance.choice([each for each in places if reader.id in each.members])
        shown = [
            await slack.command(words, by=reader, channel=place) for words in ("memory", "memory rollout", "orient")
        ]
        for number in FACT.findall(" ".join([*(each.text for each in shown), (await slack.open_home(reader)).visible])):
            assert may_all_read([reader], origins[int(number)]), f"from {origins[int(number)]} to {reader}"

    async def change():
        channel, person = chance.choice(channels), chance.choice(people)
        if channel.kind == "channel" and chance.random() < 0.4:
            slack.make_private(channel)
        elif slack.guest.id not in channel.members and chance.random() < 0.6:
            slack.join(slack.guest, channel)
        elif person.id in channel.members:
            slack.leave(person, channel)
        await slack.acked()

    team.fallback = respond
    for step in [converse] * 6 + chance.choices([converse, look, change], [4, 1, 2], k=24):
        await step()
    assert True in travelled


@pytest.mark.parametrize("change", ["source turns private", "destination gains a guest"])
async def test_a_change_of_audience_takes_a_note_and_its_copies_out_of_reach(team, change):
    slack = team.slack
    await team.ask(call("remember", note="rollout status fact1x"), channel=slack.deploys)
    copy = call("update_ledger", findings=["rollout status fact1x"]) + call(
        "remember", note="also known: fact1x rollout"
    )
    first = await team.ask(copy, text="rollout status?")
    assert "fact1x" in first.requests[0].text
    slack.make_private(slack.deploys) if "private" in change else slack.join(slack.guest, slack.general)
    await slack.acked()
    for thread in (None, first.message):
        job = await team.ask(call("recall", query="rollout status"), text="rollout status?", thread=thread)
        assert "fact1x" not in job.requests[-1].text
    assert "fact1x" in (await team.ask(text="rollout status?", channel=slack.deploys)).requests[0].text

"""The scripted model. It knows a few requests, and answers them with real tool calls and from their real results."""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count

from backsoon.adapters.sandbox.model import Request, call, say
from backsoon.policies.model import blocks_of
from backsoon.policies.types import DAY, HOUR, MINUTE, Json

# A play yields each call and is sent its result. What it returns is its answer.
Play = Generator[list[Json], str, str]

ASKED = re.compile(r"^(?:Request from .*|(?P<woken>Your goal)):\n(?P<text>(?:  .*\n?)+)", re.MULTILINE)
NOW = re.compile(r"^Now: \w+ (\S+ \S+)", re.MULTILINE)
QUOTED = re.compile(r"^\[(?P<at>\S+ [\d:]+) ?(?P<link>http[^\s\]]+)?.*?\] (?P<who>.+?): (?P<text>.*)", re.MULTILINE)
DELAY = re.compile(r"\bin (an?|one|two|three|\d{1,6}) (second|minute|hour|day|week)s?\b", re.IGNORECASE)
NUMBERS = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3}
UNITS = {"second": 1, "minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY}
FRIDAY = 4

REPORT_GOAL = "Read #deploys and report the latest checkout error rate."
SETTLED_GOAL = "Reread this thread. Say nothing if someone has called it settled."


@dataclass(frozen=True)
class Asked:
    text: str  # the request, or the goal of a woken run
    opening: str  # all that the run was told

    def next_at(self, hour: int, weekday: int | None = None) -> str:
        now = datetime.fromisoformat(NOW.findall(self.opening)[0])
        days = (now.replace(hour=hour, minute=0) + timedelta(days) for days in count())
        return next(at for at in days if at > now and weekday in (None, at.weekday())).isoformat()

    @property
    def delay(self) -> Json | None:
        found = DELAY.search(self.text.lower())
        return {"in_seconds": (NUMBERS.get(found[1]) or int(found[1])) * UNITS[found[2]]} if found else None


def explain(_: Asked) -> Play:
    found = yield call("search", contains=["checkout", "timeout"])

    def cite(words: str, phrase: str) -> str:
        link = next((hit["link"] for hit in QUOTED.finditer(found) if phrase in hit["text"]), None)
        return f"[{words}]({link})" if link else words

    return (
        "**A shorter payment timeout.**\n\n"
        f"- {cite('Deploy 4119', 'Deploy 4119')} cut it to 3 s, and {cite('errors rose to 2.4%', 'up from')}.\n"
        f"- Cards that ask for 3-D Secure {cite('take about 5 s', 'at the bank')}, so they timed out.\n"
        f"- {cite('Deploy 4120', 'Deploy 4120')} put it back, and {cite('errors fell to 0.4%', 'down from')}."
    )


def check_later(asked: Asked) -> Play:
    yield call("come_back", goal=REPORT_GOAL, **asked.delay or {"in_seconds": HOUR})
    return "I'll check it then, and report here."


def report(_: Asked) -> Play:
    read = yield call("read_channel", channel="#deploys")
    rates = [hit for hit in QUOTED.finditer(read) if "error rate" in hit["text"]]
    if not rates:
        return "I found no recent error rate in #deploys."
    return f"{rates[-1]['text']} That is the [latest reading]({rates[-1]['link']})."


def remind(asked: Asked) -> Play:
    what = asked.text.partition(" to ")[2].strip(" .")
    if not what or not (asked.delay or re.search(r"friday at 9\b", asked.text, re.IGNORECASE)):
        return "I am scripted, and know only “remind us Friday at 9 to …” and “remind me in 2 minutes to …”."
    yield call("come_back", goal=what, say=f"Reminder: {what}.", **asked.delay or {"at": asked.next_at(9, FRIDAY)})
    return "I'll remind you then."


def watch(_: Asked) -> Play:
    event = {"channel": "#deploys", "sender": "deploybot", "contains": ["failed"]}
    yield call("come_back", goal="Report a failed deploy.", event=event, say="A deploy has failed.")
    return "I'll tell you here as soon as one fails."


def chase(asked: Asked) -> Play:
    wait = {"event": {"this_thread": True}, "wake_on": "silence", **(asked.delay or {"at": asked.next_at(15)})}
    yield call("come_back", goal="Chase an answer.", say="Nobody has answered this yet.", **wait)
    return "If nobody else has replied here by then, I'll tell you."


def guard(_: Asked) -> Play:
    wait = {"event": {"channel": "#deploys", "contains": ["backup"]}, "wake_on": "silence", "cron": "0 6 * * *"}
    yield call("come_back", goal="Warn of a missing backup.", say="The backup has not posted today.", **wait)
    return "I'll check every morning, and speak up only if it is missing."


def look_again(asked: Asked) -> Play:
    yield call("come_back", goal=SETTLED_GOAL, **asked.delay or {"in_seconds": 14 * DAY})
    return "I'll reread this thread then. Reply “settled” before that, and I'll say nothing."


def reread(asked: Asked) -> Play:
    replies = [hit["text"].lower() for hit in QUOTED.finditer(asked.opening) if hit["who"] != "you"][1:]
    if any(re.search(r"(?<!not )\bsettled\b", reply) and "look again" not in reply for reply in replies):
        yield call("stay_quiet", reason="Someone in the thread called it settled.")
    return "I have looked again, and nobody has called this settled."


def announce(_: Asked) -> Play:
    yield call("post_message", channel="#deploys", text="The release is cut.")
    return "I have drafted it. A post in another channel always needs approval, so it goes out once it has that."


def account(asked: Asked) -> Play:
    named = re.search(r"\bR\d+\b", asked.text.upper())
    records = yield call("status", id=named[0] if named else "")
    lines = (re.sub(r"^(R\d+), (\w+).*?; ", r"**\1**, \2: ", line) for line in records.splitlines())
    return "From my records:\n\n" + "\n".join(f"- {line}" for line in lines)


def cancel(asked: Asked) -> Play:
    named = re.findall(r"\bR\d+\b", asked.text.upper()) or re.findall(r"^(R\d+), waiting", asked.opening, re.MULTILINE)
    if not named:
        return "Nothing is waiting in this thread."
    outcome = yield call("cancel_reentry", id=named[-1])
    return outcome


@dataclass(frozen=True)
class Known:
    example: str
    cue: str  # a pattern that also fits the example put a little differently
    play: Callable[[Asked], Play]


REQUESTS = (
    Known("Why did checkout errors rise this week?", r"^why.*(checkout|errors)", explain),
    Known("Check the error rate in an hour and report back", r"^check|report back", check_later),
    Known("Remind us Friday at 9 to cut the release", r"^remind", remind),
    Known("Tell me when the deploy bot reports a failure in #deploys", r"^tell me (when|if).*fail", watch),
    Known("Chase me if nobody answers this by 3pm", r"chase me", chase),
    Known("Warn us any day the backup has not posted by 06:00", r"^warn.*backup", guard),
    Known("Look again in two weeks; say nothing if it is settled", r"look again", look_again),
    Known("Announce the release in #deploys", r"^announce", announce),
    Known("What are you waiting on?", r"waiting (on|for)|\bcost\b|^why.*(quiet|\bR\d)", account),
)
FOLLOW_UPS = (Known("Cancel that", r"^(cancel|stop|never mind)", cancel),)
GOALS = {REPORT_GOAL: report, SETTLED_GOAL: reread}
UNKNOWN = "I am a scripted model, and know only these requests:\n\n" + "\n".join(
    f"- {known.example}" for known in (*REQUESTS, *FOLLOW_UPS)
)


def respond(request: Request) -> list[Json]:
    """Each request holds the whole run so far, so the play is replayed from its start up to the next step."""
    opening = _text_of(request.body["messages"][0]["content"])
    if request.schema:  # the fast model is asked whether a message in a thread is meant for the bot
        said = [hit["text"] for hit in QUOTED.finditer(opening)]
        return say('{"for_me": true}' if said and _recognise(said[-1]) else '{"for_me": false}')
    *_, found = ASKED.finditer(opening)
    text = " ".join(found["text"].replace("@Backsoon", "").split()).lstrip(",: ")
    start = GOALS.get(text) if found["woken"] else _recognise(text)
    if start is None:
        return say(UNKNOWN)
    play = start(Asked(text, opening))
    try:
        step = next(play)
        for result in request.tool_results:
            if result.get("is_error"):
                return say(f"I could not do that. {_text_of(result['content'])}")
            step = play.send(_text_of(result["content"]))
    except StopIteration as end:
        return say(end.value)
    return step


def _recognise(text: str) -> Callable[[Asked], Play] | None:
    return next((known.play for known in (*REQUESTS, *FOLLOW_UPS) if re.search(known.cue, text, re.IGNORECASE)), None)


def _text_of(content: str | list[Json]) -> str:
    return "\n".join(block["text"] for block in blocks_of(content) if block["type"] == "text")

"""A model-written recall set: 2,000 workplace notes, and three kinds of question.

A written note has a paraphrased question, and an indirect one that avoids its words and often needs an inference. A
generated note is one of dozens that differ only in their subject; its look-alike question names the subject and
avoids the other words. Ages and importances are drawn at random for all alike.
"""

import calendar
import itertools
import random
from pathlib import Path

from backsoon.policies.recall import Note
from backsoon.policies.types import DAY


def listed(text):
    return [each.strip() for each in text.split(",")]


SERVICES = listed("""
billing, checkout, search, notifications, auth, reporting, export, upload, webhooks, gateway, scheduler, inventory,
analytics, email, thumbnails, permissions, audit, sync, pricing, onboarding, recommendations, invoicing, chat,
importer, tax, fraud, catalog, calendar, comments, translations
""")
TEAMS = listed("""
platform, payments, mobile, growth, design, data, security, support, sales, marketing, finance, legal, people,
infrastructure, research, partnerships, documentation, quality, facilities, customer success
""")
CUSTOMERS = [
    f"the {place} {trade}"
    for place in ("Nordic", "Texan", "Swiss", "Korean", "Irish", "Chilean")
    for trade in ("bank", "airline", "retailer", "insurer", "university", "publisher", "carmaker")
]
FILL = {
    "day": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"],
    "month": calendar.month_name[1:],
    "n": ["two", "three", "four", "six", "eight", "ten", "twelve"],
    "sum": ["800", "3,000", "7,500", "12,000", "40,000", "95,000"],
    "store": ["Postgres", "Redis", "S3", "DynamoDB", "ClickHouse", "Elasticsearch"],
    "language": ["Python", "Go", "TypeScript", "Kotlin", "Rust", "Ruby"],
    "cause": ["a full disk", "a bad config push", "a memory leak", "a DNS failure", "a slow query", "a lock timeout"],
    "tool": ["Jira", "Linear", "Notion", "Trello", "Asana", "a spreadsheet"],
    "city": ["Porto", "Prague", "Vienna", "Copenhagen", "Madrid", "Dublin"],
    "wish": ["bulk editing", "custom roles", "a Salesforce integration", "PDF reports", "IP allow lists"],
    "team": TEAMS,
    "service": SERVICES,
}
ABOUT_SERVICES = """\
The {} service is owned by the {team} team. | Who is responsible for {}?
The {} service is deployed on {day}s after the smoke tests pass. | Which day do new versions of {} go out?
The {} service keeps its data in {store}. | What database does {} use?
The {} service is written in {language}. | Which programming language is {} built with?
The {} service went down in {month} because of {cause}. | What was behind the {} outage?
Alerts for the {} service page the {team} on-call engineer after {n} minutes. | Who gets woken up when {} breaks?
The {} service runs {n} replicas in production. | How many instances of {} are live?
Logs of the {} service are kept for {n} weeks. | What is the log retention for {}?
The {} service costs about {sum} dollars a year to host. | How expensive is it to run {}?
Calls to the {} service time out after {n} seconds. | How long will a request to {} wait before giving up?
The {} service depends on the {service} service at start-up. | What must be running before {} can boot?
A rewrite of the {} service is planned for {month}. | When are we rebuilding {}?
The runbook for the {} service was last reviewed in {month}. | Is the {} playbook up to date?
The test suite of the {} service takes {n} minutes. | How slow are the {} tests?
Secrets for the {} service are rotated every {n} months. | How often do the {} credentials change?
The cache of the {} service is cleared every {n} hours. | When does {} flush cached entries?
Traffic to the {} service peaks on {day} mornings. | When is {} busiest?
The {} service has {n} open security findings. | Are there unresolved vulnerabilities in {}?
The {} queue backs up when the {service} service is slow. | Why do {} jobs pile up?
The dashboard for {} latency is maintained by the {team} team. | Who keeps the response time graphs for {}?
""".splitlines()
ABOUT_TEAMS = """\
The {} team holds its planning meeting on {day}s. | When does {} plan its week?
The {} team tracks its work in {tool}. | Where can I see the {} backlog?
The {} team is hiring {n} people by {month}. | How many open roles are there in {}?
The {} team has {sum} euros left in this year's budget. | How much money can {} still spend?
The {} team's workshop is in {city} in {month}. | Where is the {} offsite?
The {} team comes to the office on {day}s. | Which day is {} in the building?
The {} team answers internal requests within {n} days. | How soon will {} get back to me?
The head of the {} team is on leave in {month}. | When is the {} manager away?
The {} team presents its goals to leadership in {month}. | When does {} show its objectives to the executives?
The {} team runs a retrospective every {n} weeks. | How often are the {} retros?
The {} team has office hours on {day} afternoons. | When can I drop in on {} with a question?
The {} team's software licences renew in {month}. | When do the {} tool subscriptions run out?
The {} team works with {n} contractors. | How many freelancers does {} have?
The {} team finished its compliance training in {month}. | Has {} done the mandatory courses?
The {} team moves to new desks in {month}. | When is {} changing seats?
The {} team sends a written report every {day}. | Which day does the {} status update come out?
The {} team ordered {n} new monitors. | Did {} buy any screens?
Travel for the {} team came to {sum} euros last quarter. | What did {} spend on trips?
The {} team wants documents shared {n} days before a review. | How early should I send {} something to read?
The {} team shares a project with the {team} team until {month}. | Who is {} collaborating with?
""".splitlines()
ABOUT_CUSTOMERS = """\
The contract with {} renews in {month}. | When is the deal with {} up for extension?
We bill {} {sum} dollars a year. | How much revenue comes from {}?
The main feature request from {} is {wish}. | What does {} most want us to build?
Our account call with {} is on {day}s. | Which day do we talk to {}?
We refunded {sum} dollars to {} in {month}. | Did {} get any money back?
The security questionnaire from {} is due in {month}. | When must we return the vendor risk form to {}?
The rollout at {} covers {n} departments. | How widely is {} adopting the product?
A ticket from {} about {service} errors was escalated in {month}. | Has {} had any serious support problems?
The invoice to {} was paid {n} weeks late. | Does {} settle its bills on time?
The pilot with {} ends in {month}. | When is the trial at {} over?
We gave {} a discount of {n} percent. | Does {} pay a reduced price?
A visit to {} in {city} is planned for {month}. | Are we going to see {} in person?
The admins at {} were trained in {month}. | Have we taught the administrators at {}?
Usage at {} fell by {n} percent in {month}. | Is {} using the product less?
Legal at {} asked for changes to the data processing agreement. | What did the lawyers of {} want altered?
The data migration for {} took {n} days. | How long did it take to move the records of {} over?
The {team} team is the contact for {}. | Who looks after {}?
The API integration at {} is written in {language}. | What language did {} use to connect to us?
A case study with {} is being drafted for {month}. | Are we writing a success story about {}?
Satisfaction at {} was rated {n} in the last survey. | How happy is {} with us?
Procurement at {} needs a purchase order {n} weeks ahead. | Does {} require a PO?
""".splitlines()


def build(now, count=2000, seed=1):
    """The notes, and for each kind of question a list of (id of the right note, question)."""
    chance = random.Random(seed)
    lines = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    written = [line for line in lines if not line.startswith("#")]
    generated = [
        template.format(subject, subject, **{slot: chance.choice(values) for slot, values in FILL.items()})
        for templates, subjects in ((ABOUT_SERVICES, SERVICES), (ABOUT_TEAMS, TEAMS), (ABOUT_CUSTOMERS, CUSTOMERS))
        for template, subject in itertools.product(templates, subjects)
    ]
    rows = [line.split(" | ") for line in written + chance.sample(generated, count - len(written))]
    notes = [
        Note(index + 1, text, chance.randint(1, 10), now - chance.uniform(0, 180 * DAY), "C1", frozenset({"C1"}))
        for index, (text, *_) in enumerate(rows)
    ]
    size = len(written)
    return notes, {
        "paraphrased": [(index + 1, rows[index][1]) for index in range(size)],
        "indirect": [(index + 1, rows[index][2]) for index in range(size)],
        "look-alike": [(index + 1, rows[index][1]) for index in range(size, 2 * size)],
    }


def for_tuning(questions):
    return questions[::4]


def held_out(questions):
    return [question for index, question in enumerate(questions) if index % 4]

"""What the kernel is shown: a stored proposal as a value, and the state of its scope."""

from dataclasses import dataclass, replace

from backsoon.bot.context import Bot
from backsoon.policies import kernel
from backsoon.policies.kernel import Outcome, QuietHours, Snapshot, Verdict
from backsoon.policies.output import mass_mention
from backsoon.policies.schedule import Status
from backsoon.policies.signals import is_dm
from backsoon.policies.trust import POST, REPLY, Trust
from backsoon.policies.types import DAY, HOUR, Feature
from backsoon.storage import proposals, runs, scopes
from backsoon.storage.database import Tx
from backsoon.storage.tables import Proposal, Reentry, Rules


@dataclass(frozen=True, slots=True)
class Facts:
    """What only Slack can tell, learned just before the transaction."""

    allowed: frozenset[str]  # the sources that may reach the destination
    shared: bool = False
    dm_with: str | None = None
    thread_gone: bool = False
    decider: str = ""  # the name of whoever approved it


def digest_of(proposal: Proposal) -> str:
    return kernel.digest(proposal.channel, proposal.thread, proposal.text, proposal.call or None)


def lapse(bot: Bot) -> float:
    return bot.settings.trust_lapse_days * DAY


def trust_in(tx: Tx, bot: Bot, rules: Rules, action: str, owner: str = "", task: str = "") -> Trust:
    """As it stands for one owner's request in a task, or with no owner, for anyone's."""
    owner = "" if task and scopes.is_inherited(tx, task, owner) else owner
    needed = rules.trust_after or bot.settings.trust_after
    return scopes.trust(tx, rules.channel, action, owner, needed=needed, lapse=lapse(bot))


def as_value(proposal: Proposal, facts: Facts) -> kernel.Proposal:
    destructive = kernel.why_destructive(
        elsewhere=proposal.action == POST and not proposal.task_id.startswith(f"{proposal.channel}:"),
        mass=_pings_many(proposal.channel, proposal.text),
        shared=facts.shared,
        tool=proposal.destructive_tool,
    )
    return kernel.Proposal(
        action=proposal.action,
        digest=digest_of(proposal),
        carried_out=proposal.state not in kernel.OPEN,
        counted=proposal.counted_at is not None,
        urgent=proposal.urgent,
        destructive=destructive,
        fixed=proposal.fixed,
        vouched=proposal.vouched,
        own_dm=facts.dm_with == proposal.owner,
    )


def _pings_many(channel: str, text: str) -> bool:
    """In a DM there is no crowd to notify, and the mention goes out defused."""
    return not is_dm(channel) and mass_mention(text)


def take(tx: Tx, bot: Bot, proposal: Proposal, facts: Facts) -> Snapshot:
    rules = scopes.rules_for(tx, proposal.channel)
    reentry = tx.get(Reentry, proposal.reentry_id) if proposal.reentry_id else None
    return Snapshot(
        now=tx.now,
        trust=trust_in(tx, bot, rules, proposal.action, proposal.owner, proposal.task_id),
        feature_on=bool(proposal.call) or bot.has(Feature.DELIVERY),
        cancelled=bool(reentry and reentry.status == Status.CANCELLED) or runs.was_stopped(tx, proposal.run_id),
        audience_holds=facts.allowed.issuperset(proposal.sources),
        paused=rules.paused,
        quiet=QuietHours(**rules.quiet) if rules.quiet else None,
        allowances=_allowances(tx, bot, proposal, rules),
        approved_digest=proposal.approved_digest,
    )


def still_allowed(tx: Tx, bot: Bot, proposal: Proposal, *, shared: bool = False) -> bool:
    """Whether the kernel would stand by an earlier verdict, which has not taken effect yet."""
    facts = Facts(frozenset(proposal.sources), shared, proposal.owner if is_dm(proposal.channel) else None)
    value = replace(as_value(proposal, facts), carried_out=False, counted=True)
    return kernel.judge(value, take(tx, bot, proposal, facts)).outcome is Outcome.ALLOW


def _allowances(tx: Tx, bot: Bot, proposal: Proposal, rules: Rules) -> list[kernel.Allowance]:
    settings = bot.settings
    if proposal.fixed:
        used = proposals.counted(tx, tx.now - HOUR, settings.fixed_sends_per_hour, fixed=True, owner=proposal.owner)
        return [kernel.personal(settings.fixed_sends_per_hour, used)]
    here, anywhere = rules.sends_per_hour or settings.sends_per_hour, settings.sends_per_day
    return [
        kernel.hourly(here, proposals.counted(tx, tx.now - HOUR, here, fixed=False, channel=proposal.channel)),
        kernel.daily(anywhere, proposals.counted(tx, tx.now - DAY, anywhere, fixed=False)),
    ]


def forecast(tx: Tx, bot: Bot, reentry: Reentry) -> Verdict:
    """What the kernel would say of a re-entry's result, holds aside."""
    result = kernel.Proposal(
        action=REPLY,
        destructive=kernel.why_destructive(mass=_pings_many(reentry.channel, reentry.say), shared=reentry.shared),
        vouched=bool(reentry.say) and reentry.from_turn,
        own_dm=is_dm(reentry.channel),
    )
    trust = trust_in(tx, bot, scopes.rules_for(tx, reentry.channel), REPLY, reentry.owner, reentry.task_id)
    on = bot.has(Feature.DELIVERY)
    return kernel.judge(result, Snapshot(tx.now, trust, feature_on=on, approver_reachable=not reentry.no_approver))

"""The rolling daily budget. Spend is kept in short periods, so that checking it costs the same on any day."""

from dataclasses import dataclass

from backsoon.policies.types import DAY, MINUTE

PERIOD = 10 * MINUTE
PERSONAL_SHARE = 0.5


def period_of(now: float) -> int:
    return int(now // PERIOD)


def oldest_period(now: float) -> int:
    """A period counts until all of it is a day old."""
    return period_of(now - DAY)


@dataclass(frozen=True, slots=True)
class Budget:
    limit: float
    spent: float
    spent_by_person: float

    def refusal(self, amount: float) -> str | None:
        """Names the budget that `amount` would overdraw."""
        if self.spent + amount > self.limit:
            return f"the workspace's daily budget (${self.limit:g})"
        if self.spent_by_person + amount > self.limit * PERSONAL_SHARE:
            return f"one person's share of the daily budget (${self.limit * PERSONAL_SHARE:g})"
        return None

    @property
    def share_used(self) -> float:
        return max(self.spent / self.limit, self.spent_by_person / (self.limit * PERSONAL_SHARE))

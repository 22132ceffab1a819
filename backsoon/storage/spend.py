"""What model calls have cost, or are reserved to cost, in the last day."""

from sqlalchemy import bindparam, case, text
from sqlmodel import col, func, select

from backsoon.policies.budget import Budget, oldest_period
from backsoon.storage.database import Tx
from backsoon.storage.tables import Spend

_TOTALS = select(func.sum(Spend.amount), func.sum(case((col(Spend.payer) == bindparam("payer"), Spend.amount)))).where(
    col(Spend.period) >= bindparam("oldest")
)
_ADD = text(
    "INSERT INTO spend (period, payer, amount) VALUES (:period, :payer, :amount) "
    "ON CONFLICT (period, payer) DO UPDATE SET amount = spend.amount + excluded.amount"
)


def budget(tx: Tx, payer: str, limit: float) -> Budget:
    spent, by_payer = tx.connection().execute(_TOTALS, {"payer": payer, "oldest": oldest_period(tx.now)}).one()
    return Budget(limit, spent or 0, by_payer or 0)


def add(tx: Tx, period: int, payer: str, amount: float) -> None:
    tx.connection().execute(_ADD, {"period": period, "payer": payer, "amount": amount})
